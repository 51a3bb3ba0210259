//! The cases of the rules that only the validation layer can see. They are settings of `plain.c`.

use hsa_loader::Rule;

use crate::support::gpu::RUNTIMES;
use crate::support::object::Object;
use crate::support::programs::{plain, plain_alone};

/// The rule, with its failing and its passing case.
pub(super) const CASES: [(Rule, &str, &str); 5] = [
    (Rule::KERNEL_OBJECT_INVALID, "kernel_object=null", "kernel_object=0"),
    (Rule::KERNEL_OBJECT_INVALID, "kernel_object=4", ""),
    (Rule::KERNEL_OBJECT_INVALID, "kernel_object=0x800000000000", ""),
    (Rule::KERNEL_OBJECT_INVALID, "kernel_object=destroyed", ""),
    (Rule::KERNEL_OBJECT_INVALID, "gpu=1", "gpu=0"),
];

#[test]
#[ignore = "needs ROCr and gcc"]
fn each_case_is_withheld_by_its_rule_and_its_neighbour_runs() {
    const PAGE_FAULT: i32 = 86;
    let object = Object::sample().0;
    for rocr in RUNTIMES {
        for (rule, failing, passing) in CASES {
            let seen = plain(rocr, &object, "", failing).observe();
            assert_eq!(
                (seen.rules(), seen.arrived.len(), &*seen.ran.stdout),
                (vec![rule.name()], 0, "done\n")
            );
            plain(rocr, &object, "", passing).observe().assert_clean();
        }
        assert_eq!(plain_alone(rocr, &object, "gpu=1").observe().ran.code, PAGE_FAULT);
    }
}
