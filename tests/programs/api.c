// Uses every function of the C API: `api JOB FILE...`. The expected values are those in the fixtures' sources.
#include <assert.h>
#include <dlfcn.h>
#include <hsa_loader.h>
#include <pthread.h>

#include "support.h"

#define OK(call) assert((call) == HSA_LOADER_OK)
#define SAME(a, b) assert(!strcmp(a, b))

// Programs that were built against an earlier header count on these.
_Static_assert(sizeof(hsa_loader_status_t) == 4 && HSA_LOADER_OK == 0 && HSA_LOADER_REJECTED == 1 &&
                   HSA_LOADER_INVALID_ARGUMENT == 2 && HSA_LOADER_NOT_FOUND == 3 && HSA_LOADER_RUNTIME_ERROR == 4 &&
                   HSA_LOADER_INTERNAL_ERROR == 5,
               "the statuses");
_Static_assert(HSA_LOADER_KERNEL_KERNARG_BYTES == 0 && HSA_LOADER_KERNEL_KERNARG_ALIGNMENT == 1 &&
                   HSA_LOADER_KERNEL_LDS_BYTES == 2 && HSA_LOADER_KERNEL_SCRATCH_BYTES == 3 &&
                   HSA_LOADER_KERNEL_DYNAMIC_STACK == 4 && HSA_LOADER_KERNEL_WAVEFRONT_SIZE == 5 &&
                   HSA_LOADER_KERNEL_MAX_WORKGROUP_SIZE == 6 && HSA_LOADER_KERNEL_VGPRS == 7 &&
                   HSA_LOADER_KERNEL_AGPRS == 8 && HSA_LOADER_KERNEL_SGPRS == 9,
               "the properties");
#define AT(member) offsetof(hsa_loader_launch_t, member)
_Static_assert(HSA_LOADER_LAUNCH_BLOCKS == 1 && HSA_LOADER_LAUNCH_ARGUMENT_BYTES == 2 &&
                   HSA_LOADER_LAUNCH_SERVICES == 4 && AT(flags) == 0 && AT(grid) == 8 && AT(workgroup) == 32 &&
                   AT(dynamic_lds_bytes) == 56 && AT(argument_bytes) == 64,
               "a launch");
_Static_assert(HSA_LOADER_BUFFER_FINE_GRAINED == 1 && HSA_LOADER_MEMORY_COMPLETE == 1 &&
                   sizeof(hsa_loader_buffer_t) == 24 && offsetof(hsa_loader_buffer_t, bytes) == 16 &&
                   offsetof(hsa_loader_memory_t, buffer_count) == 16 && sizeof(hsa_loader_dry_run_t) == 12,
               "a dry run");

static hsa_loader_object_t *object_in(const hsa_loader_verifier_t *verifier, const char *path, const char *target) {
  size_t size;
  char *bytes = read_file(path, &size);
  hsa_loader_object_t *object;
  OK(hsa_loader_object_create(verifier, bytes, size, target, &object, NULL));
  memset(bytes, 0, size);
  free(bytes);
  return object;
}

static const hsa_loader_kernel_t *kernel_in(const hsa_loader_object_t *object, const char *name) {
  const hsa_loader_kernel_t *kernel;
  OK(hsa_loader_object_find_kernel(object, name, &kernel));
  return kernel;
}

static void expect_only(hsa_loader_status_t status, hsa_loader_report_t **report, const char *rule) {
  assert(status == HSA_LOADER_REJECTED && strstr(hsa_loader_last_error(), rule));
  SAME(hsa_loader_finding_rule(hsa_loader_report_finding(*report, 0)), rule);
  assert(!hsa_loader_report_finding(*report, 1));
  hsa_loader_report_destroy(*report);
}

static void nulls(void) {
  const hsa_loader_status_t invalid = HSA_LOADER_INVALID_ARGUMENT;
  hsa_loader_report_t *report = (void *)1;
  hsa_loader_object_t *object = (void *)1;
  SAME(hsa_loader_last_error(), "");
  assert(hsa_loader_verify(NULL, NULL, 1, &report) == invalid && !report && strstr(hsa_loader_last_error(), "bytes"));
  assert(hsa_loader_verify(NULL, "", SIZE_MAX, NULL) == invalid);
  expect_only(hsa_loader_verify(NULL, NULL, 0, &report), &report, "no-device-code");
  assert(hsa_loader_object_create(NULL, NULL, 0, NULL, &object, NULL) == HSA_LOADER_REJECTED && !object);
  assert(hsa_loader_object_create(NULL, "x", 1, NULL, NULL, NULL) == invalid);
  assert(hsa_loader_verifier_set_strict(NULL, true) == invalid && hsa_loader_verifier_allow(NULL, NULL) == invalid);
  assert(hsa_loader_verifier_warn(NULL, NULL) == invalid && hsa_loader_verifier_deny(NULL, NULL) == invalid);
  assert(hsa_loader_verifier_add_capability(NULL, NULL) == invalid);
  assert(hsa_loader_verifier_add_target(NULL, NULL) == invalid);
  assert(hsa_loader_verifier_set_threads(NULL, 0) == invalid && hsa_loader_verifier_set_data_flow(NULL, true) == invalid);
  assert(hsa_loader_object_find_kernel(NULL, NULL, NULL) == invalid && hsa_loader_kernel_get(NULL, 0, NULL) == invalid);
  assert(hsa_loader_object_load(NULL, 0, 0, NULL) == invalid);
  assert(hsa_loader_checker_create(NULL, NULL, NULL, NULL) == invalid);
  assert(hsa_loader_checker_create_for_agent(NULL, 0, NULL, NULL) == invalid);
  assert(hsa_loader_check_launch(NULL, NULL, NULL) == invalid);
  assert(hsa_loader_check_packet(NULL, NULL, NULL, 0, NULL) == invalid);
  assert(hsa_loader_dry_run_launch(NULL, NULL, NULL, 0, NULL, NULL, NULL) == invalid);
  assert(hsa_loader_dry_run_packet(NULL, NULL, NULL, 0, NULL, NULL, NULL) == invalid);
  assert(!hsa_loader_report_error_count(NULL) && !hsa_loader_report_warning_count(NULL));
  assert(!hsa_loader_report_text(NULL) && !hsa_loader_report_finding(NULL, 0));
  assert(!hsa_loader_report_not_checked(NULL, 0));
  assert(!hsa_loader_finding_rule(NULL) && !hsa_loader_finding_is_error(NULL) && !hsa_loader_finding_message(NULL));
  assert(!hsa_loader_finding_help(NULL) && !hsa_loader_finding_kernel(NULL) && !hsa_loader_finding_location(NULL));
  assert(!hsa_loader_object_target(NULL) && !hsa_loader_object_kernel(NULL, 0) && !hsa_loader_kernel_argument(NULL, 0));
  assert(!hsa_loader_kernel_name(NULL) && !hsa_loader_kernel_demangled(NULL) && !hsa_loader_kernel_symbol(NULL));
  assert(!hsa_loader_argument_name(NULL) && !hsa_loader_argument_type_name(NULL) && !hsa_loader_argument_kind(NULL));
  assert(!hsa_loader_argument_is_hidden(NULL) && !hsa_loader_argument_offset(NULL) && !hsa_loader_argument_size(NULL));
  hsa_loader_verifier_destroy(NULL);
  hsa_loader_report_destroy(NULL);
  hsa_loader_object_destroy(NULL);
  hsa_loader_checker_destroy(NULL);
  printf("%s %d.%d\n", hsa_loader_version(), HSA_LOADER_VERSION_MAJOR, HSA_LOADER_VERSION_MINOR);
}

// The last explicit argument of the object's `saxpy` lies past the segment, and its `.max_flat_workgroup_size` is a string.
static void findings(const char *path) {
  size_t size;
  char *bytes = read_file(path, &size);
  hsa_loader_verifier_t *verifier = hsa_loader_verifier_create();
  hsa_loader_report_t *report;
  hsa_loader_object_t *object;
  OK(hsa_loader_verifier_set_strict(verifier, false));
  assert(hsa_loader_object_create(verifier, bytes, size, NULL, &object, &report) == HSA_LOADER_REJECTED && !object);
  assert(hsa_loader_report_error_count(report) == 1 && hsa_loader_report_warning_count(report) == 1);
  const hsa_loader_finding_t *error = hsa_loader_report_finding(report, 1);
  assert(hsa_loader_finding_is_error(error) && !hsa_loader_finding_is_error(hsa_loader_report_finding(report, 0)));
  SAME(hsa_loader_finding_rule(error), "argument-outside-segment");
  SAME(hsa_loader_finding_kernel(error), "saxpy");
  assert(strstr(hsa_loader_finding_message(error), "292") && strstr(hsa_loader_finding_help(error), "292"));
  assert(strstr(hsa_loader_finding_location(error), "amdhsa.kernels[0].args[3]"));
  assert(strstr(hsa_loader_report_text(report), hsa_loader_finding_message(error)));
  hsa_loader_report_destroy(report);

  assert(hsa_loader_verifier_allow(verifier, "argument-overlaps") == HSA_LOADER_INVALID_ARGUMENT);
  assert(strstr(hsa_loader_last_error(), "`argument-overlap`"));
  OK(hsa_loader_verifier_warn(verifier, " Argument_Outside_Segment\r\n"));
  OK(hsa_loader_verifier_set_data_flow(verifier, false));
  OK(hsa_loader_verify(verifier, bytes, size, &report));
  assert(strstr(hsa_loader_report_not_checked(report, 0), "data flow"));
  hsa_loader_report_destroy(report);
  OK(hsa_loader_verifier_allow(verifier, "argument-outside-segment"));
  OK(hsa_loader_verifier_deny(verifier, "warnings"));
  expect_only(hsa_loader_verify(verifier, bytes, size, &report), &report, "metadata-coerced");
  OK(hsa_loader_verifier_allow(verifier, "metadata-coerced"));
  OK(hsa_loader_verifier_add_target(verifier, "MI300X"));
  assert(hsa_loader_verify(verifier, bytes, size, NULL) == HSA_LOADER_REJECTED);
  assert(strstr(hsa_loader_last_error(), "target-missing"));
  hsa_loader_verifier_destroy(verifier);
}

static void *questions(void *object) {
  const hsa_loader_kernel_t *saxpy = hsa_loader_object_kernel(object, 0), *reverse = kernel_in(object, "reverse.kd");
  assert(reverse == hsa_loader_object_kernel(object, 1) && !hsa_loader_object_kernel(object, 2));
  SAME(hsa_loader_kernel_name(saxpy), "saxpy");
  SAME(hsa_loader_kernel_demangled(saxpy), "saxpy");
  SAME(hsa_loader_kernel_symbol(saxpy), "saxpy.kd");
  const hsa_loader_argument_t *y = hsa_loader_kernel_argument(saxpy, 2);
  SAME(hsa_loader_argument_kind(y), "global_buffer");
  assert(hsa_loader_argument_offset(y) == 16 && hsa_loader_argument_size(y) == 8 && !hsa_loader_argument_is_hidden(y));
  assert(hsa_loader_argument_is_hidden(hsa_loader_kernel_argument(saxpy, 4)));
  assert(!hsa_loader_kernel_argument(reverse, 1));
  const uint64_t expected[][2] = {{HSA_LOADER_KERNEL_KERNARG_BYTES, 8},   {HSA_LOADER_KERNEL_KERNARG_ALIGNMENT, 8},
                                  {HSA_LOADER_KERNEL_LDS_BYTES, 256},     {HSA_LOADER_KERNEL_SCRATCH_BYTES, 48},
                                  {HSA_LOADER_KERNEL_DYNAMIC_STACK, 0},   {HSA_LOADER_KERNEL_WAVEFRONT_SIZE, 64},
                                  {HSA_LOADER_KERNEL_MAX_WORKGROUP_SIZE, 64}, {HSA_LOADER_KERNEL_AGPRS, 0}};
  uint64_t value;
  for (size_t index = 0; index < sizeof expected / sizeof *expected; index++)
    assert(hsa_loader_kernel_get(reverse, expected[index][0], &value) == HSA_LOADER_OK && value == expected[index][1]);
  SAME(hsa_loader_last_error(), "");
  assert(hsa_loader_kernel_get(reverse, 999, &value) == HSA_LOADER_INVALID_ARGUMENT);
  assert(hsa_loader_object_find_kernel(object, "saxpi", &saxpy) == HSA_LOADER_NOT_FOUND && !saxpy);
  assert(strstr(hsa_loader_last_error(), "did you mean `saxpy`"));
  return NULL;
}

static void kernels(const char *sample, const char *with_names, const char *bundle) {
  hsa_loader_object_t *object = object_in(NULL, sample, NULL);
  pthread_t threads[8];
  for (int index = 0; index < 8; index++)
    pthread_create(&threads[index], NULL, questions, object);
  for (int index = 0; index < 8; index++)
    pthread_join(threads[index], NULL);
  hsa_loader_object_destroy(object);
  const hsa_loader_argument_t *first =
      hsa_loader_kernel_argument(kernel_in(object_in(NULL, with_names, NULL), "local_pointers"), 0);
  printf("%s %s\n", hsa_loader_argument_type_name(first), hsa_loader_argument_name(first));
  SAME(hsa_loader_object_target(object_in(NULL, bundle, "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-")), "gfx942");
  size_t size;
  char *bytes = read_file(bundle, &size);
  hsa_loader_report_t *report;
  expect_only(hsa_loader_object_create(NULL, bytes, size, "gfx803", &object, &report), &report, "target-missing");
}

static void launches(const char *sample) {
  hsa_loader_object_t *object = object_in(NULL, sample, NULL);
  hsa_loader_checker_t *checker;
  hsa_loader_report_t *report;
  assert(hsa_loader_checker_create(kernel_in(object, "saxpy"), "pentium", &checker, NULL) != HSA_LOADER_OK && !checker);
  OK(hsa_loader_checker_create(kernel_in(object, "saxpy"), "gfx90a", &checker, NULL));
  hsa_loader_object_destroy(object);
  hsa_loader_launch_t launch = {HSA_LOADER_LAUNCH_SERVICES, {1 << 24, 1, 1}, {256, 1, 1}, 65536, 24};
  OK(hsa_loader_check_launch(checker, &launch, NULL));
  OK(hsa_loader_check_launch(checker, &launch, &report));
  assert(strstr(hsa_loader_report_not_checked(report, 0), "arguments") && !hsa_loader_report_not_checked(report, 1));
  hsa_loader_report_destroy(report);
  launch.flags = HSA_LOADER_LAUNCH_BLOCKS;
  expect_only(hsa_loader_check_launch(checker, &launch, &report), &report, "grid-too-large");
  launch.flags = HSA_LOADER_LAUNCH_ARGUMENT_BYTES;
  expect_only(hsa_loader_check_launch(checker, &launch, &report), &report, "argument-size-mismatch");
  launch.flags = 1 << 20;
  assert(hsa_loader_check_launch(checker, &launch, NULL) == HSA_LOADER_INVALID_ARGUMENT);
  hsa_loader_checker_destroy(checker);
}

static void dry_runs(const char *sample) {
  hsa_loader_object_t *object = object_in(NULL, sample, NULL);
  hsa_loader_checker_t *checker;
  OK(hsa_loader_checker_create(kernel_in(object, "saxpy"), "gfx90a", &checker, NULL));
  hsa_loader_object_destroy(object);
  hsa_loader_buffer_t buffers[] = {{0, 0x7100000000, 4 << 20}, {0, 0x7000000000, 4 << 20}};
  hsa_loader_memory_t memory = {HSA_LOADER_MEMORY_COMPLETE, buffers, 2};
  hsa_loader_launch_t launch = {HSA_LOADER_LAUNCH_BLOCKS, {4097, 1, 1}, {256, 1, 1}, 0, 0};
  struct {
    struct {
      float a;
      uint64_t x, y;
      unsigned count;
    } own;
    hidden_t hidden;
  } kernarg = {{2, buffers[0].address, buffers[1].address, 1 << 20}, hidden_for(4097, 256)};
  hsa_kernel_dispatch_packet_t packet = {.header = HSA_PACKET_TYPE_KERNEL_DISPATCH, .setup = 1, .kernarg_address = (void *)64};
  packet.grid_size_x = 4097 * 256, packet.workgroup_size_x = 256;
  packet.grid_size_y = packet.grid_size_z = packet.workgroup_size_y = packet.workgroup_size_z = 1;
  hsa_loader_dry_run_t extent;
  hsa_loader_report_t *report;
#define OF_LAUNCH(report) hsa_loader_dry_run_launch(checker, &launch, &kernarg, sizeof kernarg.own, &memory, &extent, report)
#define OF_PACKET(report) hsa_loader_dry_run_packet(checker, &packet, &kernarg, sizeof kernarg, &memory, &extent, report)

  // The first workgroup's two corner waves each load twice and store once. The last workgroup has nothing to do.
  OK(OF_PACKET(NULL));
  assert(extent.waves == 4 && extent.finished_waves == 4 && extent.proved_accesses == 6);
  OK(OF_LAUNCH(&report));
  assert(extent.proved_accesses == 6 && strstr(hsa_loader_report_text(report), "proves nothing"));
  hsa_loader_report_destroy(report);

  kernarg.own.count++;
  expect_only(OF_PACKET(&report), &report, "access-unmapped");
  expect_only(OF_LAUNCH(&report), &report, "access-unmapped");
  assert(strstr(hsa_loader_last_error(), "work-item 1,048,576 writes 4 bytes just past argument 2, a buffer of 4 MiB"));
  memory.flags = 0;
  OK(OF_LAUNCH(&report));
  SAME(hsa_loader_finding_rule(hsa_loader_report_finding(report, 0)), "write-outside-buffer");
  hsa_loader_report_destroy(report);
  memory.buffer_count = 0;
  assert(OF_PACKET(NULL) == HSA_LOADER_OK && extent.proved_accesses == 0);
  kernarg.own.x = 0;
  assert(OF_PACKET(NULL) == HSA_LOADER_REJECTED && strstr(hsa_loader_last_error(), "argument 1, which is null"));

  packet.group_segment_size = launch.dynamic_lds_bytes = 1 << 20;
  expect_only(OF_PACKET(&report), &report, "lds-limit-exceeded");
  expect_only(OF_LAUNCH(&report), &report, "lds-limit-exceeded");
  assert(extent.waves == 0);
  memory.buffer_count = SIZE_MAX;
  assert(OF_PACKET(NULL) == HSA_LOADER_INVALID_ARGUMENT);
  memory.buffer_count = 2, buffers[1].flags = 2;
  assert(OF_LAUNCH(NULL) == HSA_LOADER_INVALID_ARGUMENT && strstr(hsa_loader_last_error(), "buffer flag"));
  hsa_loader_checker_destroy(checker);
}

static void load(const char *sample, const char *other_target, const char *external, const char *unlinked,
                 const char *faulty_code) {
  hsa_loader_verifier_t *verifier = hsa_loader_verifier_create();
  OK(hsa_loader_verifier_add_capability(verifier, "external-symbols"));
  hsa_loader_object_t *object = object_in(NULL, sample, NULL);
  hsa_loader_report_t *report;
  assert(hsa_loader_object_load(object, 8, 8, NULL) == HSA_LOADER_RUNTIME_ERROR);
  machine_t machine = start();
  hsa_executable_t executable = new_executable();
  uint64_t gpu = machine.gpus[0].handle;
  assert(hsa_loader_object_load(object, executable.handle, 8, NULL) == HSA_LOADER_INVALID_ARGUMENT);
  expect_only(hsa_loader_object_load(object_in(NULL, other_target, NULL), executable.handle, gpu, &report), &report,
              "target-missing");
  assert(hsa_loader_object_load(object_in(verifier, external, NULL), new_executable().handle, gpu, NULL) ==
         HSA_LOADER_RUNTIME_ERROR);
  assert(strstr(hsa_loader_last_error(), "`scale`"));
  OK(hsa_loader_verifier_add_capability(verifier, "relocatable"));
  expect_only(hsa_loader_object_load(object_in(verifier, unlinked, NULL), executable.handle, gpu, &report), &report,
              "object-not-linked");
  expect_only(hsa_loader_object_load(object_in(NULL, faulty_code, NULL), executable.handle, gpu, &report), &report,
              "register-not-allocated");
  OK(hsa_loader_verifier_warn(verifier, "register-not-allocated"));
  OK(hsa_loader_object_load(object_in(verifier, faulty_code, NULL), new_executable().handle, gpu, &report));
  assert(hsa_loader_report_warning_count(report) == 1);
  hsa_loader_report_destroy(report);
  OK(hsa_loader_object_load(object, executable.handle, gpu, NULL));
  MUST(hsa_executable_freeze(executable, NULL));

  const hsa_loader_kernel_t *saxpy = kernel_in(object, "saxpy");
  hsa_loader_checker_t *checker;
  OK(hsa_loader_checker_create_for_agent(saxpy, gpu, &checker, NULL));
  hsa_kernel_dispatch_packet_t packet = packet_for(executable, machine.gpus[0], hsa_loader_kernel_symbol(saxpy), 4, 64);
  MUST(hsa_memory_allocate(machine.kernarg, 288, &packet.kernarg_address));
  char *kernarg = memset(packet.kernarg_address, 0, 288);
  OK(hsa_loader_check_packet(checker, &packet, NULL, 0, NULL));
  expect_only(hsa_loader_check_packet(checker, &packet, kernarg, 288, &report), &report, "hidden-argument-mismatch");
  *(hidden_t *)(kernarg + 32) = hidden_for(4, 64);
  OK(hsa_loader_check_packet(checker, &packet, kernarg, 288, NULL));
  hsa_queue_t *queue;
  MUST(hsa_queue_create(machine.gpus[0], 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
  MUST(hsa_signal_create(1, 0, NULL, &packet.completion_signal));
  submit(queue, &packet);
  wait_for(packet.completion_signal);
  MUST(hsa_queue_destroy(queue));
  MUST(hsa_executable_destroy(executable));
  // The library has not kept the runtime alive, and its handles may be destroyed afterwards.
  MUST(hsa_shut_down());
  assert(hsa_shut_down() == HSA_STATUS_ERROR_NOT_INITIALIZED);
  hsa_loader_object_destroy(object);
}

static void plugin(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  assert(library);
  ((void (*)(void))dlsym(library, "check_on_threads"))();
}

int main(int count, char **words) {
  assert(count > 1);
  if (!strcmp(words[1], "nulls"))
    nulls();
  else if (!strcmp(words[1], "findings"))
    findings(words[2]);
  else if (!strcmp(words[1], "kernels"))
    kernels(words[2], words[3], words[4]);
  else if (!strcmp(words[1], "launches"))
    launches(words[2]);
  else if (!strcmp(words[1], "dry-runs"))
    dry_runs(words[2]);
  else if (!strcmp(words[1], "plugin"))
    plugin(words[2]);
  else
    load(words[2], words[3], words[4], words[5], words[6]);
  puts("done");
}
