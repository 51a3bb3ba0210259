//! What the layer said of a program that works.

use std::fmt::Write;

use serde_json::Value;

use crate::Result;

/// The layer must have dry-run every dispatch that arrived, and found nothing. Gives what it covered.
pub(crate) fn check(events: &[Value], arrived: usize) -> Result<String> {
    if let Some(finding) = events.iter().find(|event| event["event"] == "finding") {
        return Err(format!("the layer reported {}: {}", finding["rule"], finding["message"]).into());
    }
    let summary =
        events.iter().find(|event| event["event"] == "summary").ok_or("the layer left no summary")?;
    let dry_run = &summary["dry_run"];
    if summary["errors"] != 0
        || summary["warnings"] != 0
        || summary["dispatches"] != arrived
        || dry_run["dispatches"] != arrived
    {
        return Err(format!("{arrived} dispatches arrived, and the layer says {summary}").into());
    }
    let share = 100.0 * dry_run["with_proved_access"].as_f64().unwrap_or_default() / arrived as f64;
    let mut text = format!(", all dry-run, {share:.1}% with a proved access");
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
        let dry_run = json!({"dispatches": dry_run, "with_proved_access": 3});
        json!({"event": "summary", "dispatches": 4, "errors": errors, "warnings": warnings, "dry_run": dry_run})
    }

    #[test]
    fn the_layer_must_have_dry_run_every_dispatch() {
        assert!(check(&[summary(0, 0, 4)], 4).unwrap().contains("75.0% with a proved access"));
        assert!(check(&[summary(0, 0, 4)], 5).is_err());
        assert!(check(&[summary(0, 0, 3)], 4).is_err());
        assert!(check(&[], 0).is_err());
    }

    #[test]
    fn no_finding_passes() {
        assert!(check(&[json!({"event": "finding", "rule": "a"}), summary(0, 0, 4)], 4).is_err());
        assert!(check(&[summary(1, 0, 4)], 4).is_err());
        assert!(check(&[summary(0, 1, 4)], 4).is_err());
    }
}
