// Asks LLVM itself, for the tests to compare with.
//
//   llvm verify DIRECTORY COUNT   For each MessagePack file DIRECTORY/N, prints the strict and the non-strict
//                                 verdict as 0 or 1, and writes what the second made of it to DIRECTORY/N.coerced.
//   llvm processors               Prints each processor's name and features.
#include "llvm/BinaryFormat/AMDGPUMetadataVerifier.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include <fstream>

using namespace llvm;

static void verify(const std::string &Path) {
  auto File = ExitOnError()(errorOrToExpected(MemoryBuffer::getFile(Path)));
  for (bool Strict : {true, false}) {
    msgpack::Document Document;
    bool Valid = Document.readFromBlob(File->getBuffer(), false) &&
                 AMDGPU::HSAMD::V3::MetadataVerifier(Strict).verify(Document.getRoot());
    outs() << Valid << (Strict ? ' ' : '\n');
    if (Valid && !Strict) {
      std::string Coerced;
      Document.writeToBlob(Coerced);
      std::ofstream(Path + ".coerced", std::ios::binary) << Coerced;
    }
  }
}

static void listProcessors() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  Triple Hsa("amdgcn-amd-amdhsa");
  std::string Error;
  const Target *Amdgpu = TargetRegistry::lookupTarget(Hsa, Error);
  for (const auto &Processor : Amdgpu->createMCSubtargetInfo(Hsa, "", "")->getAllProcessorDescriptions()) {
    if (!StringRef(Processor.Key).starts_with("gfx"))
      continue;
    outs() << Processor.Key;
    for (const auto &Feature : Amdgpu->createMCSubtargetInfo(Hsa, Processor.Key, "")->getEnabledProcessorFeatures())
      outs() << ' ' << Feature.Key;
    outs() << '\n';
  }
}

int main(int, char **Arguments) {
  if (StringRef(Arguments[1]) == "processors")
    listProcessors();
  else
    for (int Index = 0; Index < atoi(Arguments[3]); ++Index)
      verify(Arguments[2] + ("/" + std::to_string(Index)));
}
