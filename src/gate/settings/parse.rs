//! The keys of a settings file. `docs/ci.md` lists them.

use std::path::Path;

use toml::de::DeTable;

use super::Settings;
use super::value::{Fault, Item, items};
use crate::base::limits;
use crate::base::name::Name;
use crate::base::parse::ParseError;
use crate::base::path_pattern::PathPattern;
use crate::error::Result;
use crate::gate::{check_size, line_at, quoting, refusal, text_of, too_new};
use crate::inspect::Threshold;
use crate::target::Target;
use crate::verify::RuleSettings;

pub(super) const PYPROJECT: &str = "pyproject.toml";
const TOOL: &str = "hsa-loader";
const VERSION: u64 = 1;

const TOP_KEYS: &[&str] = &[
    "format-version",
    "target",
    "only",
    "rocm",
    "spirv-env",
    "exclude",
    "baseline",
    "non-strict",
    "no-code",
    "no-flow",
    "capability",
    "allow",
    "warn",
    "deny",
    "per-path",
    "diff",
];
const PER_PATH_KEYS: &[&str] = &["paths", "allow", "warn", "deny"];
const DIFF_KEYS: &[&str] = &["fail-on-regression", "threshold"];

/// `None` for a `pyproject.toml` with no table of ours.
pub(super) fn parse(file: &Path, bytes: &[u8]) -> Result<Option<Settings>> {
    check_size(file, bytes.len(), "settings file", limits::SETTINGS_BYTES)?;
    let text = text_of(file, bytes)?;
    let refused = |Fault(at, problem)| refusal(file, line_at(text.as_bytes(), at), problem);
    let document = DeTable::parse(text).map_err(|error| {
        let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
        refusal(file, line, format!("this is not TOML: {}", quoting(error.message(), text, line)))
    })?;
    let table = own_table(file, items(document.get_ref())).map_err(refused)?;
    table.map(|table| top(file, text, &table).map_err(refused)).transpose()
}

/// A table that was meant for us and is passed over would turn the gate off in silence.
fn own_table<'t>(file: &Path, top: Vec<Item<'t>>) -> Result<Option<Vec<Item<'t>>>, Fault> {
    let tools = top.iter().find(|item| item.key == "tool").and_then(Item::as_table).unwrap_or_default();
    let (own, others): (Vec<_>, Vec<_>) = tools.iter().partition(|item| item.key == TOOL);
    let has_own_keys = top.iter().any(|item| TOP_KEYS.contains(&&*item.key));
    if !file.ends_with(PYPROJECT) && (own.is_empty() || has_own_keys) {
        return Ok(Some(top));
    }
    let is_near =
        |item: &&Item| item.key.len() < 2 * TOOL.len() && strsim::osa_distance(&item.key, TOOL) <= 2;
    match others.into_iter().chain(&top).find(is_near).or(own.get(1).copied()) {
        Some(item) => Err(item.fault(format!("the settings in {} belong in [tool.{TOOL}]", item.quoted()))),
        None => own.first().map(|item| item.table()).transpose(),
    }
}

/// Refuses a key that is not among `keys`, or is there in two spellings.
fn check_keys(table: &[Item], keys: &[&str], what: &str) -> Result<(), Fault> {
    for (index, item) in table.iter().enumerate() {
        let key = &*item.key;
        if table[..index].iter().any(|earlier| earlier.key == key) {
            return Err(item.fault(format!("{} is set twice", item.quoted())));
        }
        if keys.contains(&key) {
            continue;
        }
        let nearest = Name::from(key).nearest(keys.iter().map(|key| Name::from(*key)));
        let unknown = Name::from(item.written).is_no(what, nearest);
        return Err(item.fault(match nearest {
            _ if TOP_KEYS.contains(&key) => {
                format!("{} is no {what}; move it above this table", item.quoted())
            }
            _ if DIFF_KEYS.contains(&key) => format!("{} belongs in the table `diff`", item.quoted()),
            Some(_) => unknown,
            None => format!("{unknown}; there are {}", keys.join(", ")),
        }));
    }
    Ok(())
}

fn top(file: &Path, text: &str, table: &[Item]) -> Result<Settings, Fault> {
    // A newer format may have any keys.
    table.iter().filter(|item| item.key == "format-version").try_for_each(|item| item.one(check_version))?;
    check_keys(table, TOP_KEYS, "setting")?;
    let folder = file.parent().unwrap_or(file);
    let mut settings =
        Settings { file: Some(file.into()), rules: vec![rules(table)?], ..Settings::default() };
    let mut no_gpu = None;
    for item in table {
        match &*item.key {
            "target" => settings.target = devices(item, &mut no_gpu)?,
            "only" => settings.only = devices(item, &mut no_gpu)?,
            "rocm" => settings.rocm = Some(item.one(str::parse)?),
            "spirv-env" => settings.spirv_env = Some(item.one(str::parse)?),
            "exclude" => settings.exclude = item.list(|text| PathPattern::in_folder(text, folder))?,
            "baseline" => settings.baseline = Some(item.one(|text| Ok(folder.join(text)))?),
            "non-strict" => settings.non_strict = item.boolean()?,
            "no-code" => settings.no_code = item.boolean()?,
            "no-flow" => settings.no_flow = item.boolean()?,
            "capability" => settings.capability = item.names()?,
            "per-path" => {
                for table in item.each() {
                    settings.rules.push(per_path(&table, folder)?);
                }
            }
            "diff" => diff(&item.table()?, &mut settings)?,
            _ => {}
        }
    }
    let refused = |Fault(at, problem)| refusal(file, line_at(text.as_bytes(), at), problem).to_string();
    Ok(Settings { no_gpu: no_gpu.map(refused), ..settings })
}

/// That `native` names no GPU is a fact of the machine, and no mistake in the file. It goes to `no_gpu`.
fn devices(item: &Item, no_gpu: &mut Option<Fault>) -> Result<Vec<Target>, Fault> {
    let is_native = |text: &str| text.to_lowercase().contains("native");
    item.list(|text| if is_native(text) { Ok(Vec::new()) } else { Target::parse_list(text) })?;
    Ok(item.list(Target::parse_list).map_err(|fault| *no_gpu = Some(fault)).unwrap_or_default().concat())
}

fn check_version(text: &str) -> Result<(), ParseError> {
    match text.trim().parse() {
        Ok(VERSION) => Ok(()),
        Ok(version @ VERSION..) => Err(ParseError(too_new("settings file", version, VERSION))),
        _ => Err(ParseError::of(text, format_args!("is no format version; write {VERSION}"))),
    }
}

fn rules(table: &[Item]) -> Result<RuleSettings, Fault> {
    let mut rules = RuleSettings::default();
    for item in table {
        match &*item.key {
            "allow" => rules.allow = item.names()?,
            "warn" => rules.warn = item.names()?,
            "deny" => rules.deny = item.names()?,
            _ => {}
        }
    }
    Ok(rules)
}

fn per_path(header: &Item, folder: &Path) -> Result<RuleSettings, Fault> {
    let table = header.table()?;
    check_keys(&table, PER_PATH_KEYS, "key of `per-path`")?;
    let paths = table.iter().find(|item| item.key == "paths");
    match paths.map(|item| item.list(|text| PathPattern::in_folder(text, folder))).transpose()? {
        Some(paths) if !paths.is_empty() => Ok(RuleSettings { paths, ..rules(&table)? }),
        _ => Err(header.fault("this `per-path` table has no `paths` to hold for")),
    }
}

fn diff(table: &[Item], settings: &mut Settings) -> Result<(), Fault> {
    check_keys(table, DIFF_KEYS, "key of `diff`")?;
    for item in table {
        let thresholds = match (&*item.key, item.as_table()) {
            ("fail-on-regression", _) => {
                settings.fail_on_regression = item.boolean()?;
                continue;
            }
            (_, None) => item.names()?,
            (_, Some(resources)) => {
                let of =
                    |resource: &Item| resource.list(|amount| Threshold::of(Some(resource.written), amount));
                resources.iter().map(of).collect::<Result<Vec<_>, _>>()?.concat()
            }
        };
        settings.thresholds = thresholds.into_iter().collect();
    }
    Ok(())
}
