//! The column of a cross table, which is one attribute.

use super::ScaleType;
use crate::scale::Axis;
use crate::table::{Kind, Ordered, Scalar, Scaling};

/// The texts that count as crosses. Each is read as the first of them, and any other text as NULL.
pub const CROSSES: [&str; 6] = ["true", "1", "X", "x", "TRUE", "True"];

pub const FLAG: ScaleType = ScaleType {
    scaling: |_, spec, _| {
        spec.null_is_value = false;
        Ok(Scaling::Flag)
    },
    fixed_axis: Some(|_, _| Ok(Axis::Nominal(vec![CROSSES[0].into()]))),
    ..ScaleType::plain("flag", |spec| {
        spec.is_text()
            || matches!(
                spec.kind,
                Kind::Scalar(Scalar::Boolean | Scalar::Ordered(Ordered::Integer))
            )
    })
};
