// One element a thread. The operation exists to price dispatch, not to reach the bandwidth.
template <class T>
__device__ void scale_one(const T *x, T *out, long long count, T scale, T bias, bool bias_after) {
  const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = bias_after ? x[i] * scale + bias : (x[i] + bias) * scale;
}

#define SCALE(name, T)                                                                  \
  extern "C" __global__ void name(const T *x, T *out, long long count, T scale, T bias, \
                                  bool bias_after) {                                    \
    scale_one(x, out, count, scale, bias, bias_after);                                  \
  }
SCALE(gb_scale_f32, float)
SCALE(gb_scale_f64, double)
