//! A `Region` as the shortest comparison that states it, and as text.

use std::ops::Range;

use super::region::Region;
use super::traversal::Branch;
use crate::data::FeatureKind;
use crate::error::Error;
use crate::tree::Codes;

/// Ends a brief condition that also takes values that training never saw.
pub const MARK: &str = " *";
/// Up to this many levels are listed even where the complement is shorter.
const MAX_LISTED_LEVELS: usize = 4;

pub struct FeatureDescription {
    pub name: String,
    pub kind: FeatureKind,
    pub had_missing: bool,
    pub level_count: usize,
}

/// The user's names and values of the features that a tree splits on.
pub trait Vocabulary {
    type Error: From<Error>;

    fn get_feature(&self, feature: u32) -> &FeatureDescription;

    /// Appends the text of a threshold, or of the level with a code.
    fn write_operand(&self, text: &mut String, feature: u32, value: f64)
    -> Result<(), Self::Error>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    AtMost,
    Above,
    AtLeast,
    Between,
    In,
    NotIn,
    IsMissing,
    IsNotMissing,
    IsUnseen,
}

impl Operator {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::AtMost => "<=",
            Self::Above => ">",
            Self::AtLeast => ">=",
            Self::Between => "between",
            Self::In => "in",
            Self::NotIn => "not in",
            Self::IsMissing => "is missing",
            Self::IsNotMissing => "is not missing",
            Self::IsUnseen => "is unseen",
        }
    }
}

pub struct Condition {
    pub feature: u32,
    pub operator: Operator,
    /// The thresholds or codes in the text. Codes may be the complement of `region.codes`.
    pub operands: smallvec::SmallVec<f64, 4>,
    /// What the condition states. For an ordinal feature, `low` and `high` are codes.
    pub region: Region,
    /// Whether it is a nominal comparison that takes categories that training never saw.
    pub takes_unseen: bool,
    had_missing: bool,
}

impl Condition {
    /// With `is_cumulative`, it includes the earlier conditions on its feature, as in a rule.
    /// Otherwise it describes only the rows that reach the parent.
    pub fn from_branch(branch: &Branch, is_cumulative: bool, vocabulary: &impl Vocabulary) -> Self {
        let feature = branch.split.feature;
        let (region, reachable) = match is_cumulative {
            true => (branch.compute_taken_region(), &Region::default()),
            false => (Region::from_branch(branch.split, branch.index), branch.reachable),
        };
        let FeatureDescription { kind, had_missing, level_count, .. } =
            *vocabulary.get_feature(feature);
        let is_unrestricted =
            region.low.is_none() && region.high.is_none() && region.codes.is_empty();
        let (low, high) = (region.low, region.high);
        let region = if is_cumulative { region } else { reachable.intersect_region(&region) };
        let operands = Default::default();
        let mut condition = Self {
            feature,
            operator: Operator::In,
            operands,
            region,
            takes_unseen: false,
            had_missing,
        };
        if !condition.region.has_present_values() {
            (condition.region.low, condition.region.high) = (None, None);
            if condition.region.has_missing {
                condition.operator = Operator::IsMissing;
            }
        } else if is_unrestricted {
            condition.region =
                Region { has_missing: condition.region.has_missing, ..Region::default() };
            condition.operator = Operator::IsNotMissing;
        } else {
            match kind {
                FeatureKind::Continuous => condition.compare_continuous(low, high),
                FeatureKind::Ordinal => condition.compare_ordinal(reachable, level_count),
                FeatureKind::Nominal => condition.compare_nominal(reachable, level_count),
            }
        }
        condition
    }

    fn compare_continuous(&mut self, low: Option<f64>, high: Option<f64>) {
        (self.region.low, self.region.high) = (low, high);
        self.operands.extend(low.into_iter().chain(high));
        self.operator = match (low, high) {
            (None, _) => Operator::AtMost,
            (_, None) => Operator::Above,
            _ => Operator::Between,
        };
    }

    fn compare_ordinal(&mut self, reachable: &Region, level_count: usize) {
        let [codes, reachable_codes] =
            [&self.region, reachable].map(|region| get_ordinal_codes(region, level_count));
        let (first, last) = (f64::from(codes.start), f64::from(codes.end) - 1.0);
        let (operator, operands): (_, &[f64]) = match codes.len() {
            0 => (Operator::In, &[]),
            1 => (Operator::In, &[first]),
            _ if codes.start == reachable_codes.start => (Operator::AtMost, &[last]),
            _ if codes.end == reachable_codes.end => (Operator::AtLeast, &[first]),
            _ => (Operator::Between, &[first, last]),
        };
        self.operator = operator;
        self.operands.extend(operands);
        (self.region.low, self.region.high) = (Some(first - 1.0), Some(last));
    }

    fn compare_nominal(&mut self, reachable: &Region, level_count: usize) {
        let region = &mut self.region;
        if !region.is_negated {
            return self.operands.extend(region.codes.iter().copied().map(f64::from));
        }
        let is_reachable = |code: &u32| reachable.contains_code(*code);
        let excluded: Codes = region.codes.iter().copied().filter(is_reachable).collect();
        let member_count = region.count_levels(level_count);
        if member_count == 0 {
            self.operator = Operator::IsUnseen;
        } else if member_count > excluded.len().max(MAX_LISTED_LEVELS) {
            self.operator = Operator::NotIn;
            self.operands.extend(excluded.iter().copied().map(f64::from));
        } else {
            let members = (0..level_count as u32).filter(|&code| region.contains_code(code));
            self.operands.extend(members.map(f64::from));
        }
        (region.codes, self.takes_unseen) = (excluded, true);
    }

    fn takes_missing_too(&self) -> bool {
        self.region.has_missing && self.region.has_present_values()
    }

    /// Whether the brief text has the clause "or missing".
    pub fn shows_missing(&self) -> bool {
        self.takes_missing_too() && self.had_missing
    }

    /// Whether the brief text ends with `MARK`.
    pub fn is_marked(&self) -> bool {
        self.takes_unseen || (self.takes_missing_too() && !self.had_missing)
    }

    /// Appends the text without its clauses for missing and unseen values.
    pub fn write_comparison<V: Vocabulary>(
        &self,
        text: &mut String,
        vocabulary: &V,
    ) -> Result<(), V::Error> {
        let FeatureDescription { name, kind, .. } = vocabulary.get_feature(self.feature);
        let (mut operands, mut operator) = (&self.operands[..], self.operator.get_name());
        let is_membership = matches!(self.operator, Operator::In | Operator::NotIn);
        let is_set = is_membership && operands.len() != 1;
        if self.operator == Operator::Between {
            vocabulary.write_operand(text, self.feature, operands[0])?;
            text.push_str(if *kind == FeatureKind::Continuous { " < " } else { " <= " });
            (operands, operator) = (&operands[1..], "<=");
        } else if is_membership && !is_set {
            operator = if self.operator == Operator::In { "=" } else { "!=" };
        }
        text.extend([name.as_str(), " ", operator, if is_set { " {" } else { "" }]);
        for (index, &operand) in operands.iter().enumerate() {
            text.push_str(if !is_set {
                " "
            } else if index > 0 {
                ", "
            } else {
                ""
            });
            vocabulary.write_operand(text, self.feature, operand)?;
        }
        text.push_str(if is_set { "}" } else { "" });
        Ok(())
    }

    /// What follows the comparison in the exact text.
    pub fn get_exact_suffix(&self) -> &'static str {
        match (self.takes_unseen && self.operator == Operator::In, self.takes_missing_too()) {
            (true, true) => " or unseen or missing",
            (true, false) => " or unseen",
            (false, true) => " or missing",
            (false, false) => "",
        }
    }

    /// What follows the comparison in the brief text.
    pub fn get_brief_suffixes(&self) -> [&'static str; 2] {
        [
            if self.shows_missing() { " or missing" } else { "" },
            if self.is_marked() { MARK } else { "" },
        ]
    }
}

fn get_ordinal_codes(region: &Region, level_count: usize) -> Range<u32> {
    let find_code_above = |bound: f64| ((bound.floor() + 1.0) as u32).min(level_count as u32);
    region.low.map_or(0, find_code_above)..region.high.map_or(level_count as u32, find_code_above)
}
