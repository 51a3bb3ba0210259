// A plug-in that checks the file `bundle` while `dlopen` loads it.
#include <assert.h>
#include <hsa_loader.h>
#include <stdio.h>
#include <unistd.h>

static char bytes[4 << 20];
static size_t size;

__attribute__((constructor)) static void check_at_load(void) {
  alarm(60);
  size = fread(bytes, 1, sizeof bytes, fopen("bundle", "rb"));
  hsa_loader_verifier_t *verifier = hsa_loader_verifier_create();
  assert(hsa_loader_verify(NULL, bytes, size, NULL) == HSA_LOADER_OK);
  assert(hsa_loader_verify(verifier, bytes, size, NULL) == HSA_LOADER_OK);
  hsa_loader_verifier_destroy(verifier);
}

void check_on_threads(void) {
  hsa_loader_verifier_t *verifier = hsa_loader_verifier_create();
  assert(hsa_loader_verifier_set_threads(verifier, 2) == HSA_LOADER_OK);
  assert(hsa_loader_verify(verifier, bytes, size, NULL) == HSA_LOADER_OK);
  hsa_loader_verifier_destroy(verifier);
}
