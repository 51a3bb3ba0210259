use super::check;
use crate::support::corpus::Corpus;

#[test]
#[ignore = "needs the conformance corpus"]
fn the_verdicts_are_those_of_spirv_val_and_compiler_output_passes() {
    let corpus = Corpus::unpack("spirv");
    let compiled = std::fs::read_dir(corpus.path("compiled")).unwrap().map(|file| {
        [format!("compiled/{}", file.unwrap().file_name().display()), "spv1.6".into(), "accept".into()]
            .to_vec()
    });
    let rows: Vec<_> = corpus.verdicts().into_iter().chain(compiled).collect();
    let differs = |row: &Vec<String>| {
        let report = check(&std::fs::read(corpus.path(&row[0])).unwrap(), &row[1]);
        (report.is_ok() != (row[2] == "accept")).then(|| format!("{row:?}: {:?}", report.findings()))
    };
    let wrong: Vec<_> = rows.iter().filter_map(differs).collect();
    assert!(
        rows.len() > 4000 && wrong.is_empty(),
        "{} of {}:\n{}",
        wrong.len(),
        rows.len(),
        wrong.join("\n")
    );
}
