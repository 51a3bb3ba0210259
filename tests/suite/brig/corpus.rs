//! HSAIL-Tools' own test files and mutants of a seed, with HSAILasm's verdicts.

use super::{assert_same_mnemonics, is_valid, reference};
use crate::support::corpus::Corpus;

#[test]
#[ignore = "needs the corpus and HSAILasm"]
fn every_verdict_and_mnemonic_is_that_of_hsailasm() {
    let corpus = Corpus::unpack("brig");
    let verdicts = corpus.verdicts();
    let differs = |row: &&Vec<String>| {
        let (file, is_accepted) = (std::fs::read(corpus.path(&row[0])).unwrap(), row[1] == "accept");
        if is_accepted {
            let module = hsa_loader::scan(&file).next().unwrap().unwrap();
            assert_same_mnemonics(module.bytes(), &reference(&file).unwrap().unwrap());
        }
        is_valid(&file) != is_accepted
    };
    assert_eq!(verdicts.iter().filter(differs).collect::<Vec<_>>(), [] as [&Vec<String>; 0]);
    let oddities: Vec<_> =
        std::fs::read_dir(corpus.path("elf")).unwrap().map(|entry| entry.unwrap().path()).collect();
    oddities.iter().for_each(|path| assert!(is_valid(&std::fs::read(path).unwrap()), "{path:?}"));
    assert!(verdicts.len() > 9000 && !oddities.is_empty());
}
