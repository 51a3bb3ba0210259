use crate::*;

lend! {
    LayerVerifier for Verifier {
        fn defer_code(self: Self, defers: bool) -> Self;
    }
}
