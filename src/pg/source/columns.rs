//! Decides which columns of a source become features, and with which scales.

use std::collections::HashSet;

use crate::diagnose::Finding;
use crate::intake::{TimeUse, Wishes};
use crate::pg::errors::*;
use crate::pg::ffi::{Field, FieldsByName, Relation};
use crate::pg::value::labels::Parser;
use crate::pg::value::{Reader, SqlType};
use crate::scale::{Role, ScaleRequest};
use crate::table::{Column, ColumnSpec, Kind, Ordered, Reading, Scalar, Table};

/// What the user said about the columns.
#[derive(Default)]
pub struct ColumnChoice {
    pub target: Option<String>,
    pub weights: Option<String>,
    pub group_by: Option<String>,
    pub order_by: Option<String>,
    pub features: Option<Vec<String>>,
    /// The columns of `linear` and `exposure`, which are read whether `features` lists them or not.
    pub terms: Vec<String>,
    /// The columns of `features` that are used only if they do not look like identifiers.
    pub on_probation: Vec<String>,
    /// Whether the calendar or the trend of `order_by` is wanted although `features` does not list it.
    pub has_calendar_of_time: bool,
    pub exclude: Vec<String>,
    pub scales: ScaleRequest,
}

/// The fields to read.
#[derive(Default)]
pub struct Selection {
    pub features: Vec<(Field, ColumnSpec)>,
    pub target: Option<Field>,
    /// Whether the target is known to be a quantity before it is read.
    pub is_quantity: bool,
    /// The decimals with which a target of `money` is read. `None` for the session's.
    pub money_decimals: Option<u8>,
    pub key: Option<Field>,
    pub weights: Option<Field>,
}

/// What a model is measured against.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub name: &'a str,
    pub is_quantity: bool,
    pub money_decimals: Option<u8>,
    pub weights: Option<&'a str>,
}

pub fn undefined_column(name: &str, fields: &[Field]) -> Report {
    let names: Vec<&str> = fields.iter().map(|field| &*field.name).collect();
    Report::new(ERRCODE_UNDEFINED_COLUMN, format!("column {} does not exist", quoted(name)))
        .hint(format!("The columns are {}.", listed(&names)))
}

impl ColumnChoice {
    /// Checks that every column that the user named exists.
    pub fn check_names(&self, fields: &[Field]) -> Result<()> {
        let by_name = FieldsByName::new(fields);
        let named = self
            .roles()
            .map(|(_, name)| name)
            .chain(self.features.iter().flatten())
            .chain(&self.order_by)
            .chain(&self.terms)
            .chain(&self.exclude);
        for name in named.map(String::as_str).chain(self.scales.columns()) {
            by_name.find(name)?.ok_or_else(|| undefined_column(name, fields))?;
        }
        let features = self.features.iter().flatten().map(|name| ("a feature", name));
        let order = self.order_by.iter().map(|name| ("order_by", name));
        let mut others = self.roles().chain(features).chain(order);
        for (role, name) in self.roles() {
            others.next();
            // A column such as a day may both group and order the rows.
            let clashes =
                |&(it, other): &_| other == name && (role, it) != ("group_by", "order_by");
            if let Some((other, _)) = others.clone().find(clashes) {
                let message = format!("{role} {} cannot be {other}", quoted(name));
                return Err(Report::new(ERRCODE_INVALID_PARAMETER_VALUE, message)
                    .hint("Give each column one role, or repeat it in a view."));
            }
        }
        Ok(())
    }

    /// The columns that serve as something other than a feature.
    fn roles(&self) -> impl Iterator<Item = (&'static str, &String)> + Clone {
        let roles =
            [("target", &self.target), ("weights", &self.weights), ("group_by", &self.group_by)];
        roles.into_iter().filter_map(|(role, name)| Some((role, name.as_ref()?)))
    }

    /// Whether the user asked for this very column, so that it is used whatever it looks like.
    pub fn insists_on(&self, column: &str) -> bool {
        self.features.is_some() && !self.on_probation.iter().any(|it| it == column)
            || self.terms.iter().any(|it| it == column)
            || self.scales.names(column)
    }

    pub fn wants(&self, column: &String) -> bool {
        let is_order = self.order_by.as_ref() == Some(column);
        (self.features.as_ref().map_or(!is_order, |it| it.contains(column))
            || !is_order && self.terms.contains(column))
            && !self.exclude.contains(column)
            && self.roles().all(|(_, name)| name != column)
    }

    /// What a model may learn from the column of `order_by`, if the column's scale allows it.
    pub fn time_use(&self, column: &String) -> TimeUse {
        let is_free =
            self.roles().all(|(_, name)| name != column) && !self.exclude.contains(column);
        match self.features.is_none() || self.has_calendar_of_time || self.terms.contains(column) {
            _ if self.wants(column) => TimeUse::All,
            true if is_free => TimeUse::Calendar,
            _ => TimeUse::Nothing,
        }
    }

    /// What the engine must know about these features.
    pub fn wishes<'a>(
        &self,
        features: impl Iterator<Item = &'a ColumnSpec> + Clone,
        time_use: TimeUse,
    ) -> Wishes {
        let names = |is_meant: &dyn Fn(&ColumnSpec) -> bool| {
            features.clone().filter(|it| is_meant(it)).map(|it| it.name.clone()).collect()
        };
        let (insisted, scaled) =
            (names(&|it| self.insists_on(&it.name)), names(&|it| self.scales.asked(it).is_some()));
        Wishes { time_use, insisted, scaled, ..Wishes::default() }
    }

    pub fn select(&self, fields: &[Field]) -> Result<Selection> {
        self.select_with(fields, |spec| Ok(self.scales.role(spec, &mut Parser::default())?))
    }

    pub fn select_for_training(&self, fields: &[Field]) -> Result<Selection> {
        self.select_with(fields, |spec| self.role_in_training(spec))
    }

    /// Text stays plain, for [`super::Readings`] to convert.
    fn role_in_training(&self, plain: ColumnSpec) -> Result<Role> {
        if self.scales.orders_text(&plain) {
            return Ok(Role::Feature(plain));
        }
        Ok(match self.scales.role(plain.clone(), &mut Parser::default())? {
            Role::Feature(ColumnSpec { reading: Reading::Words(_), .. }) => Role::Feature(plain),
            role => role,
        })
    }

    fn select_with(
        &self,
        fields: &[Field],
        role: impl Fn(ColumnSpec) -> Result<Role>,
    ) -> Result<Selection> {
        let by_name = FieldsByName::new(fields);
        let find =
            |name: &String| by_name.find(name)?.ok_or_else(|| undefined_column(name, fields));
        let [target, weights] = [&self.target, &self.weights]
            .map(|name| name.as_ref().map(find).transpose().map(|it| it.cloned()));
        for name in self.features.iter().flatten() {
            find(name)?;
        }
        let mut selection =
            Selection { target: target?, weights: weights?, ..Selection::default() };
        for field in fields.iter().filter(|field| self.wants(&field.name)) {
            match role(SqlType::feature_spec(field))? {
                Role::Feature(spec) => selection.features.push((find(&field.name)?.clone(), spec)),
                Role::Key => selection.key = Some(field.clone()),
                Role::Ignored => {}
            }
        }
        Ok(selection)
    }
}

impl Selection {
    /// The fields of a model's columns and target. Rows count alike if the source has no weights.
    pub fn like(columns: &[ColumnSpec], target: Option<Target>, source: &Relation) -> Result<Self> {
        let fields = source.fields();
        let by_name = FieldsByName::new(&fields);
        let lacks = |name: &str| {
            undefined_column(name, &fields)
                .detail(format!("The model needs it in \"{}\".", source.name()))
        };
        let find = |name: &str| by_name.find(name)?.cloned().ok_or_else(|| lacks(name));
        let features = columns
            .iter()
            .map(|spec| Ok((find(&spec.name)?, spec.clone())))
            .collect::<Result<_>>()?;
        let weights = target.and_then(|it| it.weights).map(|name| by_name.find(name));
        Ok(Self {
            features,
            target: target.map(|it| find(it.name)).transpose()?,
            is_quantity: target.is_some_and(|it| it.is_quantity),
            money_decimals: target.and_then(|it| it.money_decimals),
            key: None,
            weights: weights.transpose()?.flatten().cloned(),
        })
    }

    /// Removes the features that the catalog shows to be surrogate keys or of unusable types.
    pub fn leave_out_by_catalog(
        &mut self,
        source: &Relation,
        choice: &ColumnChoice,
    ) -> Vec<Finding> {
        let (key, mut findings) = (source.lone_key_column(), Vec::new());
        self.features.retain(|(field, spec)| {
            let is_surrogate = matches!(
                spec.kind,
                Kind::Scalar(
                    Scalar::Text
                        | Scalar::CollatedText
                        | Scalar::Other
                        | Scalar::Ordered(Ordered::Integer | Ordered::Numeric)
                )
            );
            if choice.insists_on(&field.name) {
                return true;
            } else if key == Some(field.position) && is_surrogate
                || source.is_generated_by_sequence(field)
            {
                findings.push(Finding::Identifier(field.name.clone()));
            } else if !SqlType::of(field.type_oid).is_usable() {
                findings.push(Finding::Unusable(field.name.clone()));
            } else {
                return true;
            }
            false
        });
        findings
    }

    /// Reads the columns of `group_by` and `order_by` as if they were features, for
    /// `Sample::arrange`. Returns what the model may learn from the column of `order_by`.
    pub fn add_roles(&mut self, choice: &ColumnChoice, fields: &[Field]) -> Result<TimeUse> {
        let mut time_use = TimeUse::Nothing;
        for field in fields {
            let [is_group, is_time] =
                [&choice.group_by, &choice.order_by].map(|it| it.as_ref() == Some(&field.name));
            if !(is_group || is_time) {
                continue;
            } else if self.features.iter().any(|it| it.0.name == field.name) {
                time_use = TimeUse::All;
                continue;
            }
            let mut spec = SqlType::spec(field);
            if choice.time_use(&field.name) == TimeUse::Calendar
                && let Role::Feature(scaled) = choice.role_in_training(spec.clone())?
            {
                time_use = TimeUse::Calendar;
                spec = if scaled.scaling.units().is_empty() { spec } else { scaled };
            }
            self.features.push((field.clone(), spec));
        }
        Ok(time_use)
    }

    /// Reads these columns first, and as they are described.
    pub fn start_with(&mut self, columns: &[ColumnSpec], fields: &[Field]) -> Result<()> {
        let (by_name, names) = (
            FieldsByName::new(fields),
            HashSet::<&String>::from_iter(columns.iter().map(|it| &it.name)),
        );
        self.features.retain(|(field, _)| !names.contains(&field.name));
        let feature = |spec: &ColumnSpec| {
            let field =
                by_name.find(&spec.name)?.ok_or_else(|| undefined_column(&spec.name, fields))?;
            // A rule such as `calls = 4` would not count 4.5 as the model does.
            if spec.kind.ordered() == Some(Ordered::Integer)
                && spec.reading == Reading::Plain
                && SqlType::spec(field).kind != spec.kind
            {
                let message =
                    format!("column {} no longer holds whole numbers", quoted(&spec.name));
                return Err(Report::new(ERRCODE_DATATYPE_MISMATCH, message)
                    .hint("Cast it back in a view, or retrain without \"refit\"."));
            }
            Ok((field.clone(), spec.clone()))
        };
        self.features.splice(0..0, columns.iter().map(feature).collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    pub fn empty_table(&self) -> Table {
        let specs = self.features.iter().map(|(_, spec)| spec.clone()).collect();
        let [target, key] = [&self.target, &self.key].map(|it| it.as_ref().map(|it| &*it.name));
        let numbers = |field: &Field| Column::new(ColumnSpec::numbers(&field.name));
        let mut table = Table::new(specs, target, key);
        table.weights = self.weights.as_ref().map(numbers);
        if self.is_quantity {
            table.target = self.target.as_ref().map(numbers);
        }
        table
    }

    /// The features, the target, the key and the weights.
    pub fn fields(&self) -> Vec<&Field> {
        let roles = [&self.target, &self.key, &self.weights].into_iter().flatten();
        self.features.iter().map(|(field, _)| field).chain(roles).collect()
    }

    /// A field and its reader for each feature, then the target and the key as labels.
    pub fn readers(&self) -> Vec<(&Field, Reader)> {
        // A table holds a refused text as NULL.
        let features = self.features.iter().map(|(field, spec)| {
            (
                field,
                Reader::new(&ColumnSpec { missing_texts: None, ..spec.clone() }, field.type_oid),
            )
        });
        let target = self
            .target
            .iter()
            .map(|field| (field, Reader::as_class(field.type_oid, self.money_decimals)));
        let key = self.key.iter().map(|field| (field, Reader::as_text(field.type_oid)));
        features.chain(target).chain(key).collect()
    }
}
