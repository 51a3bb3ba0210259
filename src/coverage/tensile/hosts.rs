//! A library that loads a Tensile folder, and has none where it looks.

use foldhash::HashSet;

use super::names::{self, HostName};
use crate::coverage::file_tree::{FileTree, NodeId, NotFound};
use crate::coverage::support::{Judged, Support};
use crate::coverage::{Companion, Facts};
use crate::report::{Finding, Subject};
use crate::rule::{Rule, rules};

rules! {
    TENSILE_FOLDER_MISSING {
        name: "tensile-folder-missing",
        severity: Warning,
        problem: "rocBLAS, hipBLASLt or hipSPARSELt is there without the folder of kernels that it loads. At the \
            first matrix product it says `Cannot read … TensileLibrary…`, and aborts or fails the call. It works \
            if another package brings the folder, if a variable names one, or if nothing asks it for a product.",
        help: "ship the library's folder beside it",
        reference: "docs/packages.md, \"Tensile\"",
        example: Shell [
            "# A packaging tool has copied the library, and not the folder rocblas/library beside it.",
            "mkdir app && cp blas/librocblas.so.5 app",
            "hsa-loader verify app",
        ],
        cases: [
            findings("rocblas/library/", "hipblaslt/library/", |folder| {
                let mut files = side_files::inside(folder, side_files::tensile(&["gfx90a"]));
                files.push(("libhipblaslt.so.1".into(), test_support::fixture("libhost.so")));
                on_disk(Verifier::new(), side_files::folder(&files), "")
            })
            .says("hipBLASLt has no Tensile folder")
            .alone(),
        ],
    }
}

pub(super) struct Host<'r> {
    subject: &'r Subject,
    name: &'static HostName,
    why: NotFound,
}

/// Where the libraries look, from their own folder. Debian puts a version into the first. The others are for Windows,
/// for builds with a sanitizer, and for build trees.
fn find_folder(tree: &FileTree, beside: NodeId, stem: &str) -> Result<(), NotFound> {
    let own = tree.find(beside, stem).ok().into_iter().flat_map(|folder| tree[folder].children.keys());
    let versioned = own.map(|version| format!("{stem}/{version}"));
    let others = [stem.into(), format!("../lib/{stem}"), format!("../{stem}")];
    let in_build_trees = [".", "../Tensile", "../../Tensile"].map(String::from);
    let mut why = NotFound::Absent;
    for above in others.into_iter().chain(in_build_trees).chain(versioned) {
        tree.spend(1)?;
        match tree.find(beside, &format!("{above}/library")) {
            Ok(_) => return Ok(()),
            Err(not_found) => why = why.max(not_found),
        }
    }
    Err(why)
}

pub(super) fn without_folder<'r>(tree: &FileTree, companions: &'r [Companion]) -> Vec<Host<'r>> {
    let (mut files, mut served) = (Vec::new(), HashSet::default());
    for Companion { subject, name, facts } in companions {
        let (Some(name), Some(node)) = (names::host(name), tree.node_of(subject)) else { continue };
        let (beside, is_the_input) = (tree[node].parent, subject.within.is_empty());
        match if is_the_input { Err(NotFound::Unknown) } else { find_folder(tree, beside, name.stem) } {
            // It looks beside the name by which it was loaded, which may be a link's.
            Ok(()) => served.extend(tree.find(beside, tree[node].name)),
            Err(_) if matches!(facts, Facts::Link(_)) => {}
            Err(why) => files.push((node, Host { subject, name, why })),
        }
    }
    files.into_iter().filter(|(node, _)| !served.contains(node)).map(|(_, host)| host).collect()
}

impl Host<'_> {
    pub(super) fn judge(&self) -> Judged {
        let mut judged = Judged::new(self.subject.clone(), Support::Missing);
        if self.why == NotFound::Unknown {
            judged.support = Support::Runs;
            judged.not_checked.push(self.name.kernels());
        }
        judged
    }

    pub(super) fn finding(&self) -> Option<(Subject, Finding)> {
        let HostName { title, stem, variable } = self.name;
        let message = format!("{title} has no Tensile folder, so it has no kernels for matrix products");
        let finding = Finding::new(Rule::TENSILE_FOLDER_MISSING, message).with_help(format!(
            "ship the folder `{stem}/library` beside the library, or name it in {variable}"
        ));
        (self.why == NotFound::Absent).then(|| (self.subject.clone(), finding))
    }
}
