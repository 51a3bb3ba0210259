// LLVM's own metadata verifier as a command: the peer that ci/bench times. Trusted input only.
// Reads code objects, and host libraries with plain or compressed bundles.
//
//   llvm_verify [--non-strict] FILE...      prints "accept|reject NOTES FILE" for each file
#include "llvm/BinaryFormat/AMDGPUMetadataVerifier.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Support/Compression.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"
#include <elf.h>

using namespace llvm;
using support::endian::read32le;
using support::endian::read64le;

constexpr unsigned MetadataNote = 32;

struct Walker {
  bool Strict;
  size_t Notes = 0;
  bool Valid = true;

  static ArrayRef<Elf64_Shdr> sections(const char *Elf) {
    auto *Header = reinterpret_cast<const Elf64_Ehdr *>(Elf);
    return {reinterpret_cast<const Elf64_Shdr *>(Elf + Header->e_shoff), Header->e_shnum};
  }

  void codeObject(const char *Elf) {
    for (const Elf64_Shdr &Section : sections(Elf)) {
      if (Section.sh_type != SHT_NOTE)
        continue;
      for (const char *At = Elf + Section.sh_offset, *End = At + Section.sh_size; At + 12 <= End;) {
        auto *Note = reinterpret_cast<const Elf64_Nhdr *>(At);
        const char *Body = At + 12 + alignTo(Note->n_namesz, 4);
        if (Note->n_type == MetadataNote) {
          msgpack::Document Document;
          ++Notes;
          Valid &= Document.readFromBlob({Body, Note->n_descsz}, false) &&
                   AMDGPU::HSAMD::V3::MetadataVerifier(Strict).verify(Document.getRoot());
        }
        At = Body + alignTo(Note->n_descsz, 4);
      }
    }
  }

  /// Returns the bundle's size.
  size_t plainBundle(const char *Bundle) {
    size_t End = 32;
    const char *Entry = Bundle + 32;
    for (uint64_t Left = read64le(Bundle + 24); Left--; Entry += 24 + read64le(Entry + 16)) {
      uint64_t Offset = read64le(Entry), Size = read64le(Entry + 8);
      if (StringRef(Bundle + Offset, Size).starts_with(ELFMAG))
        codeObject(Bundle + Offset);
      End = std::max<size_t>(End, Offset + Size);
    }
    return End;
  }

  /// Returns the bundle's compressed size.
  size_t compressedBundle(const char *Bundle) {
    bool Wide = Bundle[4] >= 3;
    size_t Header = Wide ? 32 : 24;
    size_t Total = Wide ? read64le(Bundle + 8) : read32le(Bundle + 8);
    size_t Raw = Wide ? read64le(Bundle + 16) : read32le(Bundle + 12);
    auto Format = Bundle[6] ? compression::Format::Zstd : compression::Format::Zlib;
    SmallVector<uint8_t, 0> Plain;
    ArrayRef Payload(reinterpret_cast<const uint8_t *>(Bundle) + Header, Total - Header);
    cantFail(compression::decompress(Format, Payload, Plain, Raw));
    plainBundle(reinterpret_cast<const char *>(Plain.data()));
    return Total;
  }

  void file(const char *Elf) {
    auto *Header = reinterpret_cast<const Elf64_Ehdr *>(Elf);
    if (Header->e_machine == EM_AMDGPU)
      return codeObject(Elf);
    const char *Names = Elf + sections(Elf)[Header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr &Section : sections(Elf)) {
      if (StringRef(Names + Section.sh_name) != ".hip_fatbin")
        continue;
      for (size_t At = 0; At + 32 < Section.sh_size; At = alignTo(At, 4096)) {
        StringRef Rest(Elf + Section.sh_offset + At, Section.sh_size - At);
        At += Rest.starts_with("__CLANG_OFFLOAD_BUNDLE__") ? plainBundle(Rest.data())
              : Rest.starts_with("CCOB")                   ? compressedBundle(Rest.data())
                                                           : 1;
      }
    }
  }
};

int main(int Count, char **Arguments) {
  bool Strict = true, AllValid = true;
  for (StringRef Argument : ArrayRef(Arguments + 1, Count - 1)) {
    if (Argument == "--non-strict") {
      Strict = false;
      continue;
    }
    auto File = ExitOnError()(errorOrToExpected(MemoryBuffer::getFile(Argument, false, false)));
    Walker Walk{Strict};
    Walk.file(File->getBufferStart());
    outs() << (Walk.Valid ? "accept " : "reject ") << Walk.Notes << ' ' << Argument << '\n';
    AllValid &= Walk.Valid;
  }
  return !AllValid;
}
