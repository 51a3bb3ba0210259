//! Opening what is not ROCr. The tests of `hsa-loader` open the real releases.

use hsa_sys::{Api, OpenError};

#[test]
fn the_table_and_its_error_cross_threads() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<Api>();
    shareable::<OpenError>();
}

#[test]
#[cfg(target_os = "linux")]
fn a_missing_library_gives_the_dynamic_loaders_reason() {
    // SAFETY: nothing is loaded.
    let error = unsafe { Api::open("/nonexistent/libhsa-runtime64.so.1") }.unwrap_err();
    assert_eq!(error.missing_symbol(), None);
    let message = error.to_string();
    assert!(message.contains("/nonexistent/libhsa-runtime64.so.1"), "{message}");
    assert!(message.contains("No such file or directory"), "{message}");
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn another_library_is_refused_by_the_function_it_lacks() {
    // SAFETY: the C library is already loaded, and has no HSA function.
    let error = unsafe { Api::open("libc.so.6") }.unwrap_err();
    assert_eq!(error.missing_symbol(), Some("hsa_status_string"));
    assert!(error.to_string().contains("hsa_status_string"), "{error}");
}
