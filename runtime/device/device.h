/* The one interface to a place where tensors live and work runs. A device is used from one thread
 * at a time, and queues its work in order. */
#pragma once

#include "runtime/core/json.h"
#include "runtime/device/sweep.h"

typedef struct gb_device gb_device;

typedef struct {
  char name[128], uuid[48];
  int ordinal, sm, sm_count, max_shared_bytes, driver_version, toolkit_version;
  bool family; /* code is built for its family of architectures, as `check` can ask */
  int64_t l2_bytes, memory_bytes;
  double peak_bytes_per_s, clock_hz; /* 0 where they are not known */
  struct gb_sm_room {
    int threads, blocks, registers, shared_bytes;
    int reserved_bytes; /* of shared memory, for each block */
  } room;
} gb_device_info;

/* Device memory, aligned to GB_ALIGNMENT. A guarded block has unmapped pages on both sides. */
typedef struct {
  char *address;
  size_t bytes; /* at least what was asked for */
  bool guarded;
} gb_block;
enum { GB_ALIGNMENT = 256 };

/* Memory that lies somewhere else for now. Its owners go on using the address `from`. */
typedef struct {
  char *from, *to;
  size_t bytes;
} gb_move;

typedef struct {
  bool (*allocate)(gb_device *device, size_t bytes, bool guarded, gb_block *block, gb_error *err);
  /* Never waits: queued work may go on using the block. */
  void (*release)(gb_device *device, const gb_block *block);
  bool (*upload)(gb_device *device, void *to, const void *from, size_t bytes, gb_error *err);
  /* Waits for all work on the device. */
  bool (*download)(gb_device *device, void *to, const void *from, size_t bytes, gb_error *err);
  /* Waits only if `tally` is not NULL. */
  bool (*sweep)(gb_device *device, const gb_sweep *sweep, gb_tally *tally, gb_error *err);
  bool (*synchronize)(gb_device *device, gb_error *err);
  /* Waits, and undoes whatever one case could leave for the next. */
  bool (*end_case)(gb_device *device, gb_error *err);
  void (*close)(gb_device *device);
} gb_device_ops;

/* What an operation keeps for as long as the device is open, such as a library's handle. */
typedef struct {
  void (*release)(gb_device *device, void *object);
  void *object;
} gb_attachment;

struct gb_device {
  const gb_device_ops *ops;
  const struct gb_gpu_ops *gpu;       /* NULL on the cpu */
  const struct gb_timing_ops *timing; /* NULL on the cpu and on a dry device */
  gb_device_info info;
  uint64_t epoch;    /* rises whenever the device's memory may have changed */
  bool dry;          /* it holds no data and runs nothing */
  int idle_peers;    /* how many more processes of gbrun's may have it open */
  bool sanitized;    /* compute-sanitizer checks it, so a tensor is its allocation exactly */
  bool faulted;      /* a fault has ruined it for the rest of the process */
  int sampling;      /* how many samplers have started and not finished */
  bool timed;        /* what is queued now is part of a sample */
  bool foreign_work; /* code that gbrun did not launch has run in this case */
  bool has_rested;   /* its clock has been seen at rest, or waited for */
  double rested_hz;  /* the rate to wait for before a sample */
  double highest_hz; /* that its clock can keep up; 0 until it is asked for */
  double zeroed_at;  /* when the driver will have zeroed the memory that it was given back */
  gb_block scratch;
  GB_LIST(gb_move) moves;
  GB_LIST(gb_attachment) attachments;
  struct gb_kernel_notes *launch_log;   /* while not NULL, each launch describes itself here */
  struct gb_library_codes *library_log; /* the same for each library that is called */
  const struct gb_build_events *build_events; /* for its built-in kernels; may be NULL */
};

/* The host's memory is one, so this device is too, and closing it only frees its scratch. */
gb_device *gb_cpu_device(void);

/* A GPU of architecture `sm` (90 for sm_90) in name only, for checking scripts without one. */
gb_device *gb_dry_open(int sm);

/* Both fail with GB_CAUSE_ABSENT where there is no driver or no GPU. */
bool gb_cuda_describe(int ordinal, gb_device_info *info, gb_error *err);
/* Work on it lies between an `enter` and a `leave`: see timing.h. */
gb_device *gb_cuda_open(int ordinal, gb_error *err);

/* Its tensors must be gone. Harmless on NULL. */
void gb_device_close(gb_device *device);

/* Zeroed when first asked for, and known by its `release`, which does not free it. */
void *gb_device_attachment(gb_device *device, size_t bytes,
                           void (*release)(gb_device *device, void *object));

/* For a device's own `close`: releases them all. */
void gb_device_detach(gb_device *device);

/* To be said whenever code runs that may queue work or write memory without gbrun's knowledge. */
static inline void gb_device_note_foreign_work(gb_device *device) {
  device->epoch++;
  device->foreign_work = true;
}

static inline const char *gb_device_kind(const gb_device *device) {
  return device->gpu ? "cuda" : "cpu";
}

/* A device's entry in a results file. */
json_t *gb_device_json(const char *kind, const gb_device_info *info);

/* Where the memory at `address` is now. Whatever hands an address to the device asks this first. */
char *gb_device_locate(const gb_device *device, char *address);

/* The other way round, for an address that comes back. */
char *gb_device_home_of(const gb_device *device, char *address);

/* `sweep.b`, if the operation has one, is on the same device and has as many elements. */
bool gb_device_sweep(gb_device *device, gb_sweep sweep, gb_tally *tally, gb_error *err);

/* Memory for an operation's own use, valid until the next call. */
bool gb_device_scratch(gb_device *device, size_t bytes, char **address, gb_error *err);

/* The error for a failed allocation. */
bool gb_device_out_of_memory(const gb_device *device, size_t bytes, gb_error *err);
