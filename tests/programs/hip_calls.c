// Loads a file and launches one of its kernels, by whichever of HIP's calls is asked for:
// `hip_calls FILE [KEY=VALUE]... [then KEY=VALUE...]...`. It prints a line of statuses for each group of settings after a
// `then`, which add to the first ones, and stops if a load fails.
//
//   load      static (as a compiler's constructor does), late (the same once HIP has started, as in a plug-in), or a call;
//             `both` is static and hipModuleLoad
//   try       a file to load before FILE, whatever comes of it; `later` is one to load after it
//   probe     a name to ask the module for, whatever comes of it
//   launch    a call, `capture`, or `none`
//   ask       a call that takes the host's function or variable, or some other, made before the launch
//   kernel, variable, device, grid, block, lds    `grid` counts blocks; `items` gives the Ext calls work-items instead
//   extra     pass the arguments as a buffer of this size; `arguments=none` passes none
//   size      `value` puts the buffer's size where its address belongs
//   managed   a __managed__ variable to register
//   visible   HIP_VISIBLE_DEVICES, set after the registration; the program goes on if that leaves no GPU
//   thread    launch from a new thread
//   wrapper   the magic number of the registered wrapper
//   check     `no` never reads the last error
//   end       `abort`
//
// It is built with the newest HIP's headers, so that they vouch for every layout.
#include <hip/hip_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma weak hipDrvLaunchKernelEx
#pragma weak hipGetFuncBySymbol
#pragma weak hipGraphAddNode
#pragma weak hipGraphExecNodeSetParams
#pragma weak hipGraphNodeSetParams
#pragma weak hipLaunchKernelExC
#pragma weak hipLibraryEnumerateKernels
#pragma weak hipLibraryGetKernel
#pragma weak hipLibraryLoadData
#pragma weak hipLibraryLoadFromFile
#pragma weak hipModuleLaunchCooperativeKernel
#pragma weak hipModuleLaunchCooperativeKernelMultiDevice
#pragma weak hipModuleLoadFatBinary

void **__hipRegisterFatBinary(const void *wrapper);
void __hipRegisterFunction(void **, const void *host, const char *, const char *name, int, void *, void *, void *, void *, int *);
void __hipRegisterVar(void **, void *host, const char *, const char *name, int, size_t, int, int);
void __hipRegisterManagedVar(void **, void **host, void *value, const char *name, size_t, unsigned);
void __hipUnregisterFatBinary(void **);

// Only C++ has a header for these, and HIP 5 has only their C++ names.
#define BY_ITEMS hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, size_t, hipStream_t, void **, void **, hipEvent_t, hipEvent_t
__attribute__((weak)) int hipExtModuleLaunchKernel(BY_ITEMS, unsigned), hipHccModuleLaunchKernel(BY_ITEMS);
int mangledExt(BY_ITEMS, unsigned) __asm__("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j");
int mangledHcc(BY_ITEMS) __asm__("_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_");

static char **common, **group;

static const char *in(char **word, const char *key, const char *otherwise) {
  for (; *word && strcmp(*word, "then"); word++)
    if (!strncmp(*word, key, strlen(key)) && (*word)[strlen(key)] == '=')
      otherwise = *word + strlen(key) + 1;
  return otherwise;
}

static const char *text(const char *key, const char *otherwise) { return in(group, key, in(common, key, otherwise)); }

static size_t number(const char *key, const char *otherwise) { return strtoull(text(key, otherwise), 0, 0); }

static dim3 sizes(const char *key, const char *otherwise) {
  dim3 size = {1, 1, 1};
  sscanf(text(key, otherwise), "%u,%u,%u", &size.x, &size.y, &size.z);
  return size;
}

static int step(const char *what, int status) {
  printf("%s=%d ", what, status);
  fflush(stdout);
  return status;
}

#define MUST(call)                                                                                                     \
  do {                                                                                                                 \
    int status = (call);                                                                                               \
    if (status)                                                                                                        \
      return status;                                                                                                   \
  } while (0)
#define ON(name, ...)                                                                                                  \
  if (!strcmp(call, #name))                                                                                            \
  return name(__VA_ARGS__)
#define XYZ(size) size.x, size.y, size.z

static char image[1 << 22], host_function, host_variable, values[256];
static void *arguments[64], **binary;
static hipFunction_t function;

static void register_image(void) {
  static struct { unsigned magic, version; const void *image, *index; } wrapper = {0, 1, image, 0};
  wrapper.magic = number("wrapper", "0x48495046");
  const char *name = text("kernel", "k");
  binary = __hipRegisterFatBinary(&wrapper);
  __hipRegisterFunction(binary, &host_function, name, name, -1, 0, 0, 0, 0, 0);
  if ((name = text("variable", 0)))
    __hipRegisterVar(binary, &host_variable, name, name, 0, 4, 0, 0);
  static void *managed;
  if ((name = text("managed", 0)))
    __hipRegisterManagedVar(binary, &managed, values, name, 4, 4);
}

static int load(const char *call, const char *path, hipModule_t *module, hipLibrary_t *library) {
  ON(hipModuleLoad, module, path);
  ON(hipModuleLoadData, module, image);
  ON(hipModuleLoadDataEx, module, image, 0, 0, 0);
  ON(hipModuleLoadFatBinary, module, image);
  ON(hipLibraryLoadData, library, image, 0, 0, 0, 0, 0, 0);
  ON(hipLibraryLoadFromFile, library, path, 0, 0, 0, 0, 0, 0);
  abort();
}

static int find(hipModule_t module, hipLibrary_t library, const char *name) {
  if (library && !strcmp(name, "first"))
    return hipLibraryEnumerateKernels((hipKernel_t *)&function, 1, library);
  return library ? hipLibraryGetKernel((hipKernel_t *)&function, library, name) : hipModuleGetFunction(&function, module, name);
}

static int ask(const char *call) {
  hipFuncAttributes attributes;
  void *address;
  int blocks;
  ON(hipFuncGetAttributes, &attributes, &host_function);
  ON(hipFuncSetCacheConfig, &host_function, hipFuncCachePreferL1);
  ON(hipGetDeviceCount, &blocks);
  ON(hipSetDevice, 99);
  ON(hipGetFuncBySymbol, &function, &host_function);
  ON(hipOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, &host_function, 64, 0);
  ON(hipGetSymbolAddress, &address, &host_variable);
  ON(hipMemcpyToSymbol, &host_variable, values, 4, 0, hipMemcpyHostToDevice);
  abort();
}

static int run_graph(hipGraph_t graph, hipGraphExec_t runnable, hipStream_t stream) {
  if (!runnable)
    MUST(hipGraphInstantiate(&runnable, graph, 0, 0, 0));
  return hipGraphLaunch(runnable, stream);
}

// The calls that change a node start from a sound one.
static int launch_node(const char *call, hipKernelNodeParams kernel, hipStream_t stream) {
  hipGraph_t graph;
  hipGraphNode_t node;
  hipGraphExec_t runnable = 0;
  hipGraphNodeParams any = {.type = hipGraphNodeTypeKernel, .kernel = kernel};
  hipKernelNodeParams sound = {{64, 1, 1}, 0, kernel.func, {1, 1, 1}, arguments, 0};
  MUST(hipGraphCreate(&graph, 0));
  if (strstr(call, "SetParams"))
    MUST(hipGraphAddKernelNode(&node, graph, 0, 0, &sound));
  if (strstr(call, "Exec"))
    MUST(hipGraphInstantiate(&runnable, graph, 0, 0, 0));
#define NODE(name, ...) if (!strcmp(call, #name)) MUST(name(__VA_ARGS__))
  NODE(hipGraphAddKernelNode, &node, graph, 0, 0, &kernel);
  NODE(hipGraphAddNode, &node, graph, 0, 0, &any);
  NODE(hipGraphKernelNodeSetParams, node, &kernel);
  NODE(hipGraphNodeSetParams, node, &any);
  NODE(hipGraphExecKernelNodeSetParams, runnable, node, &kernel);
  NODE(hipGraphExecNodeSetParams, runnable, node, &any);
  return run_graph(graph, runnable, stream);
}

static int launch(const char *call, hipStream_t stream) {
  dim3 grid = sizes("grid", "2"), block = sizes("block", "64");
  dim3 items = {grid.x * block.x, grid.y * block.y, grid.z * block.z};
  items = text("items", 0) ? sizes("items", 0) : items;
  size_t lds = number("lds", "0"), size = number("extra", "0");
  void *buffer[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, values, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  buffer[3] = text("size", 0) ? (void *)size : &size;
  void **extra = text("extra", 0) ? buffer : 0, **list = extra || text("arguments", 0) ? 0 : arguments;
  void *host = &host_function;
  ON(hipLaunchKernel, host, grid, block, list, lds, stream);
  ON(hipLaunchKernel_spt, host, grid, block, list, lds, 0);
  ON(hipExtLaunchKernel, host, grid, block, list, lds, stream, 0, 0, 0);
  ON(hipLaunchCooperativeKernel, host, grid, block, list, lds, stream);
  ON(hipLaunchCooperativeKernel_spt, host, grid, block, list, lds, 0);
  ON(hipLaunchKernelExC, &(hipLaunchConfig_t){grid, block, lds, stream, 0, 0}, host, list);
  hipLaunchParams of_host = {host, grid, block, list, lds, stream};
  ON(hipLaunchCooperativeKernelMultiDevice, &of_host, 1, 0);
  ON(hipExtLaunchMultiKernelMultiDevice, &of_host, 1, 0);
  ON(hipModuleLaunchKernel, function, XYZ(grid), XYZ(block), lds, stream, list, extra);
  ON(hipModuleLaunchCooperativeKernel, function, XYZ(grid), XYZ(block), lds, stream, list);
  ON(hipModuleLaunchCooperativeKernelMultiDevice, &(hipFunctionLaunchParams){function, XYZ(grid), XYZ(block), lds, stream, list}, 1, 0);
  ON(hipDrvLaunchKernelEx, &(HIP_LAUNCH_CONFIG){XYZ(grid), XYZ(block), lds, stream, 0, 0}, function, list, extra);
  ON(hipExtModuleLaunchKernel, function, XYZ(items), XYZ(block), lds, stream, list, extra, 0, 0, 0);
  ON(hipHccModuleLaunchKernel, function, XYZ(items), XYZ(block), lds, stream, list, extra, 0, 0);
  ON(mangledExt, function, XYZ(items), XYZ(block), lds, stream, list, extra, 0, 0, 0);
  ON(mangledHcc, function, XYZ(items), XYZ(block), lds, stream, list, extra, 0, 0);
  if (!strcmp(call, "hipLaunchByPtr")) {
    MUST(hipConfigureCall(grid, block, lds, stream));
    MUST(hipSetupArgument(values, sizeof values, 0));
    return hipLaunchByPtr(host);
  }
  if (!strcmp(call, "capture")) {
    hipGraph_t graph;
    MUST(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    int status = hipLaunchKernel(host, grid, block, list, lds, stream), ended = hipStreamEndCapture(stream, &graph);
    return status ? status : ended ? ended : run_graph(graph, 0, stream);
  }
  if (!strncmp(call, "hipGraph", 8))
    return launch_node(call, (hipKernelNodeParams){block, extra, binary ? host : function, grid, list, lds}, stream);
  abort();
}

static int launch_and_check(hipStream_t stream) {
  const char *call = text("launch", binary ? "hipLaunchKernel" : "hipModuleLaunchKernel");
  int failed = 0;
  if (text("ask", 0))
    failed = step("ask", ask(text("ask", 0)));
  if (strcmp(call, "none"))
    failed |= step("launch", launch(call, stream));
  if (!text("check", 0)) {
    step("peek", hipPeekAtLastError());
    step("last", hipGetLastError());
    step("again", hipGetLastError());
  }
  step("sync", hipDeviceSynchronize());
  puts("");
  return failed;
}

static void *in_thread(void *stream) { return launch_and_check(stream) ? values : 0; }

int main(int count, char **words) {
  alarm(300);
  common = group = words + 2;
  FILE *file = count > 1 ? fopen(words[1], "r") : 0;
  if (file && fread(image, 1, sizeof image, file) == sizeof image)
    abort();
  for (int index = 0; index < 64; index++)
    arguments[index] = index ? values + 8 : values;

  const char *way = text("load", "static");
  hipStream_t stream = 0;
  if (!strcmp(way, "static") || !strcmp(way, "both"))
    register_image();
  if (text("visible", 0))
    setenv("HIP_VISIBLE_DEVICES", text("visible", 0), 1);
  if ((hipSetDevice(number("device", "0")) || hipStreamCreate(&stream)) && !text("visible", 0))
    return step("start", 1), 3;
  // The first argument is a buffer, and the others are zero.
  if (stream && hipMalloc((void **)values, 4096))
    abort();
  if (!strcmp(way, "late"))
    register_image();
  way = strcmp(way, "both") ? way : "hipModuleLoad";

  hipModule_t module = 0, other;
  hipLibrary_t library = 0;
  if (text("try", 0))
    hipModuleLoad(&other, text("try", 0)), hipGetLastError();
  if (way[0] == 'h') {
    int status = load(way, words[1], &module, &library);
    if (!status && text("probe", 0))
      find(module, library, text("probe", 0)), hipGetLastError();
    if (status ? step("load", status) : (status = find(module, library, text("kernel", "k"))) && step("find", status))
      return text("end", 0) ? abort(), 0 : 3;
  }
  if (text("later", 0))
    hipModuleLoad(&other, text("later", 0)), hipGetLastError();

  int failed = 0, has_groups = 0;
  for (char **word = common; *word; word++)
    if (!strcmp(*word, "then"))
      has_groups = 1, group = word + 1, failed |= launch_and_check(stream);
  pthread_t thread;
  void *result;
  if (text("thread", 0))
    failed = pthread_create(&thread, 0, in_thread, stream) || pthread_join(thread, &result) || result;
  else if (!has_groups)
    failed = launch_and_check(stream);
  if (module && hipModuleUnload(module))
    abort();
  if (binary)
    __hipUnregisterFatBinary(binary);
  return failed ? 3 : 0;
}
