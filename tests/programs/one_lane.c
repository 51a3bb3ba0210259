// A wave of one lane, on the host: what ROCm's device library asks of the GPU, and kernels that call the library.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INTRINSIC(type, name, symbol, parameters) \
  type name parameters __asm__("wave." symbol);   \
  type name parameters

void simulated_driver_add_to_signal(uint32_t gpu, uint64_t handle);
uint64_t __ockl_dm_alloc(uint64_t size);
void __ockl_dm_dealloc(uint64_t address);
uint64_t __ockl_printf_begin(uint64_t version);
uint64_t __ockl_printf_append_string_n(uint64_t message, const char *text, uint64_t bytes, uint32_t is_last);
uint64_t __ockl_printf_append_args(uint64_t message, uint32_t count, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                   uint64_t, uint64_t, uint32_t is_last);

const int __oclc_ISA_version = 9010, __oclc_ABI_version = 500;
const bool __oclc_wavefrontsize64 = true;

static uint64_t hidden[32], ticks;

INTRINSIC(void *, hidden_arguments, "implicitarg.ptr", (void)) { return hidden; }
INTRINSIC(uint64_t, ballot_64, "ballot.i64", (int vote)) { return vote & 1; }
INTRINSIC(uint32_t, ballot_32, "ballot.i32", (int vote)) { return vote & 1; }
INTRINSIC(uint32_t, low_lanes_below, "mbcnt.lo", (uint32_t mask, uint32_t sum)) { return sum; }
INTRINSIC(uint32_t, high_lanes_below, "mbcnt.hi", (uint32_t mask, uint32_t sum)) { return sum; }
INTRINSIC(uint32_t, permute, "ds.bpermute", (uint32_t lane, uint32_t value)) { return value; }
INTRINSIC(uint32_t, first_32, "readfirstlane.i32", (uint32_t value)) { return value; }
INTRINSIC(uint64_t, first_64, "readfirstlane.i64", (uint64_t value)) { return value; }
INTRINSIC(uint64_t, steady_clock, "clock", (void)) { return ticks += 1000; }
INTRINSIC(void, pause, "s.sleep", (uint32_t time)) { __builtin_ia32_pause(); }
INTRINSIC(void, send, "s.sendmsg", (uint32_t message, uint32_t value)) {}
INTRINSIC(void, ring, "ring", (uint64_t doorbell)) { simulated_driver_add_to_signal(0, doorbell); }

void enter(uint64_t hostcall, uint64_t heap) { hidden[10] = hostcall, hidden[12] = heap; }
uint64_t allocate(uint64_t size) { return __ockl_dm_alloc(size); }
void release(uint64_t address) { __ockl_dm_dealloc(address); }

int print(const char *format, const char *text, uint64_t number) {
  uint64_t message = __ockl_printf_append_string_n(__ockl_printf_begin(0), format, strlen(format) + 1, 0);
  message = __ockl_printf_append_string_n(message, text, strlen(text) + 1, 0);
  return __ockl_printf_append_args(message, 1, number, 0, 0, 0, 0, 0, 0, 1);
}
