---@meta _
-- What gb's functions return.

---@alias gb.Scalar number | string | boolean
---@alias gb.Shape number | number[]
---@alias gb.FloatName "f64" | "f32" | "f16" | "bf16" | "e4m3" | "e5m2"
---@alias gb.IntegerName "i64" | "i32" | "i16" | "i8" | "u64" | "u32" | "u16" | "u8"
---@alias gb.DtypeName gb.FloatName | gb.IntegerName | "bool"
---@alias gb.Mode "cold" | "warm" | "batch" | "graph" | "sustained" | "host"

---@class gb.Axis
---@class gb.Struct

---@class gb.Device
---@field kind "cuda" | "cpu"
---@field name string
---@field sm integer 90 for sm_90
---@field sm_count integer
---@field l2_bytes integer
---@field memory_bytes integer
---@field peak_bytes_per_s number
---@field dry boolean true under `gbrun check`, where tensors hold no data

---@class gb.Dtype
---@field name gb.DtypeName
---@field bytes integer
---@field ctype string
---@field rtol number the default relative tolerance
---@field float boolean

---@class gb.Tensor
---@field dtype gb.DtypeName
---@field shape integer[]
---@field strides integer[]
---@field count integer
---@field bytes integer
---@field on "cuda" | "cpu"
---@field get fun(self: gb.Tensor, ...: number): any a number, or of a bool a boolean
---@field set fun(self: gb.Tensor, value: number | boolean, ...: number) indices start at 0
---@field values fun(self: gb.Tensor): any[]
---@field fill fun(self: gb.Tensor, fill?: gb.Fill): gb.Tensor
---@field clone fun(self: gb.Tensor, options?: gb.CopyOptions): gb.Tensor
---@field copy_from fun(self: gb.Tensor, source: gb.Tensor): gb.Tensor
---@field view fun(self: gb.Tensor, shape: gb.Shape, options?: gb.ViewOptions): gb.Tensor
---@field save fun(self: gb.Tensor, path: string, options?: gb.SaveOptions)

---@class gb.KernelInfo
---@field registers integer
---@field spill_bytes integer
---@field shared_bytes integer
---@field max_threads integer
---@field code_hash string
---@field compiler string

---@class gb.Kernel
---@field info gb.KernelInfo
---@field launch fun(self: gb.Kernel, config: gb.Launch, ...: any)
---@field global fun(self: gb.Kernel, name: string, dtype: gb.DtypeName): gb.Tensor

---@class gb.Library
---With no signature, `name` is a C++ function or a template's instance, and has its real types.
---@field func fun(self: gb.Library, name: string, signature?: string[], returns?: string): function

---Any Python object. It can be called and indexed, and `#` and `tostring` work on it.
---@class gb.Python
---@field [any] any
---@overload fun(...): any

---@class gb.Timer
---@field tic fun(self: gb.Timer)
---@field toc fun(self: gb.Timer): number the seconds since tic

---@class gb.Summary
---@field name string
---@field median number
---@field mean number
---@field stdev number
---@field noise number stdev over mean
---@field min number
---@field max number
---@field q1 number
---@field q3 number
---@field ci_lo number the 95 % interval of the median
---@field ci_hi number
---@field samples integer
---@field times number[]
---@field mode gb.Mode
---@field timer "cupti" | "events" | "monotonic"
---@field stop string what ended the measurement
---@field proved boolean
---@field checks? string[] those that a proved measurement passed
---@field tolerance_used? number the worst error, as a share of what was allowed
---@field rms_error? number over the root mean square of the reference
---@field accuracy? string that error as a dtype, such as "tf32"
---@field restored? string[] the tensors that were put back unasked
---@field doubted? boolean it has a check, but one that shows too little
---@field throttled_samples? integer
---@field placements? integer how many places the tensors were sampled in
---@field fingerprint? string under --against: of its machine code, launches and data
---@field placement_spread? number the time's standard deviation between them, over the median
---@field held boolean whether host time was kept out of the samples
---@field kernels table[]
---@field modes table<gb.Mode, gb.Summary> the other modes
---@field flops_per_s? number
---@field bytes_per_s? number
---@field items_per_s? number
---@field bandwidth_use? number
---@field speedup number in a contrast, as are the next three
---@field speedup_lo number
---@field speedup_hi number
---@field verdict "faster" | "slower" | "same" | "unclear"
---@field counters? table<string, number>
---@field gpu? table clocks, power and throttle reasons
---@field warnings? string[]
---@field summary fun(self: gb.Summary, tag: string): number by one of nvbench's tags

---@class gb.CaseRecord
---@field id string
---@field params table<string, any>
---@field status "pass" | "skip" | "miss" | "error" | "wrong" | "crash" | "hang"
---@field message string
---@field records table<string, any>
---@field measurements gb.Summary[]
---@field best? boolean

---@class gb.Op
---@field algos string[]
---@field routes fun(args: table): string[]
---@field supports fun(args: table): boolean, string
---@field workspace_bytes fun(args: table): integer
---@overload fun(args: table): gb.Tensor

---@class gb.Ops
---@field matmul gb.Op a, b, c, trans_a, trans_b, algo, route, format, compute, zero_points,
---a_scale, b_scale, workspace
---@field checksum gb.Op data, result, workspace
---@field scale gb.Op x, out, scale, bias, bias_after_scale, dispatch, times
---@field copy gb.Op src, dst
---@field sleep gb.Op seconds
---@field noop gb.Op
