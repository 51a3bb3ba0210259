mod against_glibc;
mod against_runtimes;
mod layouts;
