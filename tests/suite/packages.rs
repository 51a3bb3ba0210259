//! Libraries as they are shipped.

use serde_json::json;

use crate::support::command::{Ran, command};
use crate::support::tools::installed;

#[test]
#[ignore = "needs Debian's ROCm libraries"]
fn debians_libraries_give_their_counts_with_no_finding() {
    for (library, objects, kernels) in [("librocrand.so.1", 7, 560), ("librocsparse.so.0", 777, 88_137)] {
        let ran = Ran::of(
            command(["verify", "--format", "json"])
                .arg(installed("debian/usr/lib/x86_64-linux-gnu").join(library)),
        );
        assert_eq!(
            ran.json()["summary"],
            json!({"files": 1, "objects": objects, "kernels": kernels, "errors": 0, "warnings": 0})
        );
    }
}
