//! Makes a whole module of an example in SPIR-V.

use test_support::tools::{build, installed};

const DECLARATIONS: &str = "%void = OpTypeVoid
%int = OpTypeInt 32 0
%int2 = OpTypeVector %int 2
%float = OpTypeFloat 32
%float4 = OpTypeVector %float 4
%image_type = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly
%x = OpConstant %int 0
%xy = OpConstantComposite %int2 %x %x
%main_type = OpTypeFunction %void %image_type";

pub(super) fn source(example: &str) -> String {
    let mut rest: Vec<_> = example.lines().collect();
    let mut take = |mark: &str, default: &str| {
        let taken: Vec<_> =
            rest.extract_if(.., |line| line.split(';').next().unwrap().contains(mark)).collect();
        if taken.is_empty() { default.into() } else { taken.join("\n") }
    };
    let capabilities = take("OpCapability", "");
    let model = take("OpMemoryModel", "OpMemoryModel Physical64 OpenCL");
    let entry = take("OpEntryPoint", "OpEntryPoint Kernel %main \"main\"");
    let types = take("OpType", "");
    format!(
        "OpCapability Kernel\nOpCapability Addresses\nOpCapability ImageBasic\n{capabilities}\n{model}\n{entry}\n\
         {DECLARATIONS}\n{types}\n%main = OpFunction %void None %main_type\n\
         %image_2d = OpFunctionParameter %image_type\n%start = OpLabel\n{}\nOpReturn\nOpFunctionEnd\n",
        rest.join("\n")
    )
}

pub(super) fn assembled(example: &str) -> Result<Vec<u8>, String> {
    let line = format!("{} in.spvasm -o out", installed("spirv/tools/bin/spirv-as").display());
    build(&[("in.spvasm", source(example).as_bytes())], &[&line])
}
