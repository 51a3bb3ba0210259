// Asks LLVM's disassembler about words, and adds what llvm-mc does not print: the MCInstrDesc of the opcode.
//
//   disassembler PROCESSOR FEATURES
//
// Standard input is a series of batches: a 32-bit count, and then that many questions of 8 words each. Each question
// gets one line, which is empty if the words are no instruction. Otherwise it has these columns, between tabs:
//
//   length in bytes, text, TSFlags, `l` if it loads and `s` if it stores, latency, operands,
//   implicit reads, implicit writes
//
// An operand is `REGISTER` or `#NUMBER`, then `,w` for a result or `,r`, its OperandType, and the operand that it is
// tied to or -1.
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include <cstdio>

using namespace llvm;

struct Machine {
  const MCRegisterInfo *Registers;
  const MCInstrInfo *Opcodes;
  const MCSubtargetInfo *Subtarget;
  const MCDisassembler *Disassembler;
  MCInstPrinter *Printer;

  Machine(StringRef Processor, StringRef Features) {
    Triple Hsa("amdgcn-amd-amdhsa");
    std::string Error;
    const Target *Amdgpu = TargetRegistry::lookupTarget(Hsa, Error);
    static MCTargetOptions Options;
    Registers = Amdgpu->createMCRegInfo(Hsa);
    Opcodes = Amdgpu->createMCInstrInfo();
    Subtarget = Amdgpu->createMCSubtargetInfo(Hsa, Processor, Features);
    const MCAsmInfo *Syntax = Amdgpu->createMCAsmInfo(*Registers, Hsa, Options);
    Disassembler = Amdgpu->createMCDisassembler(*Subtarget, *new MCContext(Hsa, Syntax, Registers, Subtarget));
    Printer = Amdgpu->createMCInstPrinter(Hsa, 0, *Syntax, *Opcodes, *Registers);
  }

  // Some opcodes choose their scheduling class by their operands.
  int latency(const MCInst &Inst) const {
    const MCSchedModel &Model = Subtarget->getSchedModel();
    unsigned Class = Opcodes->get(Inst.getOpcode()).getSchedClass();
    while (Class && Model.getSchedClassDesc(Class)->isVariant())
      Class = Subtarget->resolveVariantSchedClass(Class, &Inst, Opcodes, Model.getProcessorID());
    const MCSchedClassDesc *Found = Model.getSchedClassDesc(Class);
    return Found->isValid() ? MCSchedModel::computeInstrLatency(*Subtarget, *Found) : 0;
  }

  void describe(ArrayRef<uint8_t> Bytes, raw_ostream &Out) const {
    MCInst Inst;
    uint64_t Size;
    if (Disassembler->getInstruction(Inst, Size, Bytes, 0, nulls()) == MCDisassembler::Fail)
      return;
    std::string Text;
    raw_string_ostream TextStream(Text);
    Printer->printInst(&Inst, 0, "", *Subtarget, TextStream);
    const MCInstrDesc &Desc = Opcodes->get(Inst.getOpcode());
    Out << Size << '\t' << StringRef(Text).trim() << '\t' << Desc.TSFlags << '\t'
        << (Desc.mayLoad() ? "l" : "") << (Desc.mayStore() ? "s" : "") << '\t' << latency(Inst) << '\t';
    for (unsigned I = 0; I < std::min(Inst.getNumOperands(), Desc.getNumOperands()); I++) {
      const MCOperand &Operand = Inst.getOperand(I);
      if (Operand.isReg())
        Out << Registers->getName(Operand.getReg());
      else
        Out << '#' << (Operand.isImm() ? Operand.getImm() : 0);
      Out << (I < Desc.getNumDefs() ? ",w," : ",r,") << int(Desc.operands()[I].OperandType) << ','
          << Desc.getOperandConstraint(I, MCOI::TIED_TO) << ' ';
    }
    for (ArrayRef<MCPhysReg> Implicit : {Desc.implicit_uses(), Desc.implicit_defs()}) {
      Out << '\t';
      for (MCPhysReg Register : Implicit)
        Out << Registers->getName(Register) << ' ';
    }
  }
};

int main(int, char **Arguments) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  Machine Gpu(Arguments[1], Arguments[2]);
  // The disassembler crashes on some invalid words.
  CrashRecoveryContext::Enable();
  for (uint32_t Count; fread(&Count, sizeof Count, 1, stdin); outs().flush()) {
    std::vector<std::array<uint8_t, 32>> Questions(Count);
    if (fread(Questions.data(), sizeof Questions[0], Count, stdin) != Count)
      return 1;
    for (const auto &Question : Questions) {
      std::string Line;
      raw_string_ostream Out(Line);
      if (CrashRecoveryContext().RunSafely([&] { Gpu.describe(Question, Out); }))
        outs() << Line;
      outs() << '\n';
    }
  }
}
