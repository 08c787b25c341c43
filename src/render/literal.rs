//! Values as SQL literals that mean the same under any settings.

use crate::table::{Ordered, Scalar};

/// A string constant, whatever `standard_conforming_strings` is.
pub fn quote_literal(text: &str) -> String {
    let quoted = text.replace('\'', "''");
    if quoted.contains('\\') {
        format!("E'{}'", quoted.replace('\\', "\\\\"))
    } else {
        format!("'{quoted}'")
    }
}

/// The literal that compares with a column of type `scalar` as the value spelled `label` does.
///
/// Labels may come from an imported model, so only what is checked here goes unquoted.
pub fn typed_literal(scalar: Scalar, label: &str) -> String {
    match scalar {
        Scalar::Boolean if matches!(label, "true" | "false") => label.to_owned(),
        Scalar::Ordered(ordered) if ordered.is_number() && is_plain_number(label) => {
            // A bare constant is compared as a double, and 0.7 differs from 0.7::real.
            let narrowed = label.parse::<f32>().ok().map(f64::from);
            let needs_cast = ordered == Ordered::Real && narrowed != label.parse().ok();
            format!("{label}{}", if needs_cast { "::real" } else { "" })
        }
        _ => quote_literal(label),
    }
}

pub fn is_plain_number(label: &str) -> bool {
    let is_number_byte = |byte: u8| byte.is_ascii_digit() || b"-.e".contains(&byte);
    label.bytes().all(is_number_byte) && label.parse::<f64>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(quote_literal("it's"), "'it''s'");
        assert_eq!(quote_literal("a\\'"), "E'a\\\\'''");
        assert_eq!(typed_literal(Scalar::Ordered(Ordered::Integer), "1 --"), "'1 --'");
        assert_eq!(typed_literal(Scalar::Boolean, "f()"), "'f()'");
    }

    #[test]
    fn a_real_is_cast_only_where_a_double_would_differ() {
        let real = |label| typed_literal(Scalar::Ordered(Ordered::Real), label);
        assert_eq!(["0.5", "-3", "0.7", "NaN"].map(real), ["0.5", "-3", "0.7::real", "'NaN'"]);
    }
}
