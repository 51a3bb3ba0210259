// Verifies a file, lists its kernels for one GPU, and checks a launch of each. It needs neither ROCm nor a GPU.
//
//   cc check.c $(pkg-config --cflags --libs hsa-loader) -o check
//   ./check saxpy.hsaco gfx942
#include <hsa_loader.h>
#include <stdio.h>
#include <stdlib.h>

static void *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  long length = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  void *bytes = length < 0 ? NULL : malloc(length + 1UL);
  if (!bytes) {
    perror(path);
    exit(2);
  }
  rewind(file);
  *size = fread(bytes, 1, length, file);
  fclose(file);
  return bytes;
}

// Prints a call's findings, or why it failed, and says whether it passed.
static bool passed(hsa_loader_status_t status, hsa_loader_report_t *report) {
  const hsa_loader_finding_t *finding;
  for (size_t index = 0; (finding = hsa_loader_report_finding(report, index)); index++)
    printf("%s[%s]: %s\n  help: %s\n", hsa_loader_finding_is_error(finding) ? "error" : "warning",
           hsa_loader_finding_rule(finding), hsa_loader_finding_message(finding), hsa_loader_finding_help(finding));
  if (status != HSA_LOADER_OK && status != HSA_LOADER_REJECTED)
    fprintf(stderr, "%s\n", hsa_loader_last_error());
  hsa_loader_report_destroy(report);
  return status == HSA_LOADER_OK;
}

static bool check_kernel(const hsa_loader_kernel_t *kernel, const char *target) {
  const hsa_loader_argument_t *argument;
  printf("%s\n", hsa_loader_kernel_demangled(kernel));
  for (size_t index = 0; (argument = hsa_loader_kernel_argument(kernel, index)); index++)
    if (!hsa_loader_argument_is_hidden(argument))
      printf("  %u bytes at %u: %s\n", hsa_loader_argument_size(argument), hsa_loader_argument_offset(argument),
             hsa_loader_argument_kind(argument));

  // kernel<<<4096, 256, 1024>>>, as HIP would launch it.
  hsa_loader_launch_t launch = {.flags = HSA_LOADER_LAUNCH_BLOCKS | HSA_LOADER_LAUNCH_SERVICES,
                                .grid = {4096, 1, 1},
                                .workgroup = {256, 1, 1},
                                .dynamic_lds_bytes = 1024};
  hsa_loader_checker_t *checker;
  hsa_loader_report_t *report;
  hsa_loader_status_t status = hsa_loader_checker_create(kernel, target, &checker, &report);
  if (!passed(status, report))
    return false;
  status = hsa_loader_check_launch(checker, &launch, &report);
  hsa_loader_checker_destroy(checker);
  return passed(status, report);
}

int main(int count, char **words) {
  if (count != 3) {
    fprintf(stderr, "usage: check FILE TARGET\n");
    return 2;
  }
  size_t size;
  void *bytes = read_file(words[1], &size);
  hsa_loader_object_t *object;
  hsa_loader_report_t *report;
  hsa_loader_status_t status = hsa_loader_object_create(NULL, bytes, size, words[2], &object, &report);
  free(bytes);
  bool is_ok = passed(status, report);

  const hsa_loader_kernel_t *kernel;
  for (size_t index = 0; (kernel = hsa_loader_object_kernel(object, index)); index++)
    is_ok &= check_kernel(kernel, words[2]);
  hsa_loader_object_destroy(object);
  puts(is_ok ? "ok" : "failed");
  return !is_ok;
}
