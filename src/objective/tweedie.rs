//! Tweedie's deviance, for amounts whose variance grows with a power of their mean.

use super::poisson::Poisson;
use super::{Link, Measure, RowLoss, Standard};

/// Tweedie's loss with its power, which is above 1 and at most 2. At 2 it is the gamma loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tweedie(pub f64);

impl Tweedie {
    pub const USUAL: Self = Self(1.5);

    pub fn is_valid(self) -> bool {
        1.0 < self.0 && self.0 <= 2.0
    }
}

impl RowLoss for Tweedie {
    fn link(&self) -> Link {
        Link::Log
    }

    fn measure(&self) -> Measure {
        Measure::Deviance
    }

    fn accepts(&self, target: f64) -> bool {
        target > 0.0 || target == 0.0 && self.0 < 2.0
    }

    fn standard(&self, targets: &[f64], weights: &[f32], mean: f64) -> Standard {
        Poisson.standard(targets, weights, mean)
    }

    fn weight_of_factor(&self, factor: f64) -> f64 {
        libm::pow(factor, 2.0 - self.0)
    }

    fn loss(&self, target: f64, prediction: f64) -> f64 {
        let (ratio, rest) = (target / prediction, 2.0 - self.0);
        // (ratio ^ rest - 1) / rest, which tends to the logarithm as the power nears 2.
        let logarithm = libm::log(ratio.max(f64::MIN_POSITIVE));
        let bent = match (ratio, rest) {
            (_, 0.0) => logarithm,
            (0.0, _) => -1.0 / rest,
            _ => libm::expm1(rest * logarithm) / rest,
        };
        2.0 * libm::pow(prediction, rest) * (ratio - 1.0 - bent) / (self.0 - 1.0)
    }

    /// Poisson's derivatives times `prediction ^ (1 - power)`. This factor only weighs the rows and
    /// may be a few percent off, so it is computed from the float's bits, which are nearly its
    /// logarithm.
    #[inline(always)]
    fn derivatives(&self, target: f32, prediction: f32, large_loss: f32) -> [f32; 2] {
        const ONE: i32 = 1.0_f32.to_bits() as i32;
        let logarithm = (prediction.to_bits() as i32 - ONE) as f32;
        let factor = f32::from_bits(((logarithm * (1.0 - self.0 as f32)) as i32 + ONE) as u32);
        Poisson.derivatives(target, prediction, large_loss).map(|it| it * factor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deviance_is_that_of_the_textbook() {
        for (power, target, mean) in
            [(1.5, 0.0, 3.0), (1.5, 7.0, 3.0), (1.1, 0.2, 40.0), (1.9, 5.0, 0.1)]
        {
            let [one, two]: [f64; 2] = [1.0 - power, 2.0 - power];
            let (target, mean): (f64, f64) = (target, mean);
            let plain = target.powf(two) / (one * two) - target * mean.powf(one) / one
                + mean.powf(two) / two;
            assert!((Tweedie(power).loss(target, mean) - 2.0 * plain).abs() < 1e-9);
        }
        assert!((Tweedie(2.0).loss(6.0, 3.0) - 2.0 * (1.0 - 2.0_f64.ln())).abs() < 1e-12);
    }
}
