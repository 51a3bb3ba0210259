//! What the layer said of a program that works.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;

use crate::Result;

/// The layer must have dry-run every dispatch that arrived, and found nothing but warnings of the expected rules. Gives
/// its counts.
pub(crate) fn check(events: &[Value], arrived: usize, expected: &[&str]) -> Result<String> {
    let mut places = BTreeMap::<_, usize>::new();
    for finding in events.iter().filter(|event| event["event"] == "finding") {
        let rule = finding["rule"].as_str().unwrap_or_default();
        if finding["severity"] != "warning" || !expected.contains(&rule) {
            return Err(format!("the layer reported {rule}: {}", finding["message"]).into());
        }
        *places.entry(rule).or_default() += 1;
    }
    let summary =
        events.iter().find(|event| event["event"] == "summary").ok_or("the layer left no summary")?;
    let dry_run = &summary["dry_run"];
    if summary["errors"] != 0
        || summary["warnings"] != places.values().sum::<usize>()
        || summary["dispatches"] != arrived
        || dry_run["dispatches"] != arrived
    {
        return Err(format!("{arrived} dispatches arrived, and the layer says {summary}").into());
    }
    let share = |key: &str| 100.0 * dry_run[key].as_f64().unwrap_or_default() / arrived as f64;
    let mut text = format!(
        ", all dry-run: {:.1}% with a proved access, {:.1}% with a warning",
        share("with_proved_access"),
        share("with_finding")
    );
    for (rule, count) in places {
        write!(text, "\n    {rule} at {count} instructions")?;
    }
    for (what, count) in summary["not_checked"].as_object().into_iter().flatten() {
        write!(text, "\n    not checked {count} times: {what}")?;
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::check;

    fn summary(errors: u32, warnings: u32, dry_run: u32) -> Value {
        let dry_run = json!({"dispatches": dry_run, "with_proved_access": 3, "with_finding": warnings});
        json!({"event": "summary", "dispatches": 4, "errors": errors, "warnings": warnings, "dry_run": dry_run})
    }

    #[test]
    fn the_layer_must_have_dry_run_every_dispatch() {
        assert!(check(&[summary(0, 0, 4)], 4, &[]).unwrap().contains("75.0% with a proved access"));
        assert!(check(&[summary(0, 0, 4)], 5, &[]).is_err());
        assert!(check(&[summary(0, 0, 3)], 4, &[]).is_err());
        assert!(check(&[], 0, &[]).is_err());
    }

    #[test]
    fn only_an_expected_warning_passes() {
        let log =
            |severity| [json!({"event": "finding", "severity": severity, "rule": "a"}), summary(0, 1, 4)];
        assert!(
            check(&log("warning"), 4, &["a"])
                .unwrap()
                .ends_with("25.0% with a warning\n    a at 1 instructions")
        );
        assert!(check(&log("warning"), 4, &["b"]).is_err());
        assert!(check(&log("error"), 4, &["a"]).is_err());
        assert!(check(&[summary(1, 0, 4)], 4, &[]).is_err());
        assert!(check(&[summary(0, 1, 4)], 4, &[]).is_err());
    }
}
