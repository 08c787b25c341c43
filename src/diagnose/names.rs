//! What a column's name says, going by its whole words: `PAID` is no key.

const KEYS: &str = "id ids key uuid guid pk fk";
/// Words for things that usually have several rows, and are new in the rows that a model is asked
/// about.
const ENTITIES: &str = "account applicant client customer device driver employee household member \
    participant patient person player respondent session speaker student subject user visitor";
const NUMBERINGS: &str = "no nr num number code";
const COUNTERS: &str = "i n no nr num number idx index row rownum rowid seq serial line unnamed";
const PERIODS: &str = "date day time week month quarter year period";
const CHANGES: &str = "updated update modified modification changed change edited lastmodified \
    closed cancelled canceled churned deactivated deleted terminated";

/// The words of a name, in lower case. `customerID2` has the words `customer` and `id`.
fn words(name: &str) -> Vec<String> {
    let letters = Vec::from_iter(name.chars());
    let runs = letters.chunk_by(|a, b| {
        a.is_alphabetic() && b.is_alphabetic() && !(a.is_lowercase() && b.is_uppercase())
    });
    runs.filter(|run| run[0].is_alphabetic())
        .map(|run| String::from_iter(run).to_lowercase())
        .collect()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

fn has_word(name: &str, list: &str) -> bool {
    words(name).iter().any(|word| is_among(word, list))
}

/// Whether the name is that of a key. A warehouse's `date_key` is a date, so it does not count.
pub fn is_key(name: &str) -> bool {
    let words = words(name);
    let is_key = words.last().is_some_and(|it| is_among(it, KEYS))
        || words.first().is_some_and(|it| it == "id");
    is_key && !is_period(name)
}

/// Whether the name is that of an entity, such as `patient`, `customer_no` or `id_user`.
pub fn is_person(name: &str) -> bool {
    let mut rest = words(name);
    rest.retain(|it| !is_among(it, KEYS) && !is_among(it, NUMBERINGS));
    matches!(&rest[..], [word] if is_among(word, ENTITIES))
}

/// Whether the values are likely to stand for things that have several rows each.
pub fn names_entity(name: &str) -> bool {
    is_key(name) || is_person(name)
}

pub fn is_counter(name: &str) -> bool {
    words(name).last().is_none_or(|it| is_among(it, COUNTERS))
}

pub fn is_period(name: &str) -> bool {
    has_word(name, PERIODS)
}

pub fn is_birth(name: &str) -> bool {
    has_word(name, "birth birthday birthdate dateofbirth born dob")
}

/// Whether a date is named like the moment at which its row was changed, as `updated_at` is.
pub fn is_change(name: &str) -> bool {
    has_word(name, CHANGES)
}

/// For a number that is named like a time: the most that it reaches if it is a duration or comes
/// round again, as the day of a month does. A larger number is a running count, an epoch or a date
/// such as `20240131`.
pub fn longest_cycle(name: &str) -> Option<f64> {
    let mut words = words(name);
    words.pop_if(|it| is_among(it, KEYS));
    match &words[..] {
        [word] if word == "day" => Some(31.0),
        [word] if is_among(word, "week month period") => Some(12.0),
        [.., last] if is_among(last, "at date epoch time timestamp ts") => Some(1e7),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_count() {
        let keys = ["id", "ID", "customerId", "CUSTOMER_ID", "shop key", "id_shop", "userID2"];
        assert!(keys.into_iter().all(is_key));
        let others = ["PAID", "VALID", "monkey", "Grid", "key_count", "date_key", "idle", ""];
        assert!(!others.into_iter().any(is_key));
        assert!(["born_on", "dateOfBirth", "DOB"].into_iter().all(is_birth));
        assert!(!["airborne_at", "adobe_date", "stubborn"].into_iter().any(is_birth));
        assert!(["patient", "customer_no"].into_iter().all(is_person));
        assert!(!["patients", "customer_age", "spend_per_user"].into_iter().any(is_person));
    }
}
