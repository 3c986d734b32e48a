// Kernels as people write them at first: strided, uncoalesced, atomic and tiny. x has n × c floats.
#define KERNEL(name) __global__ void name(const float *x, float *out, int n, int c)
#define I int(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(copy) {
  if (I < n * c) out[I] = x[I];
}

KERNEL(strided_copy) {
  if (I < n * c) out[I * 33LL % (n * c)] = x[I * 33LL % (n * c)];
}

KERNEL(naive_transpose) {
  if (I < n * c) out[I % c * n + I / c] = x[I];
}

KERNEL(gathered_transpose) {
  if (I < n * c) out[I] = x[I % n * c + I / n];
}

// A thread for each row.
KERNEL(layernorm) {
  if (I >= n) return;
  float mean = 0, squares = 0;
  for (int j = 0; j < c; j++) mean += x[I * c + j] / c;
  for (int j = 0; j < c; j++) squares += (x[I * c + j] - mean) * (x[I * c + j] - mean);
  for (int j = 0; j < c; j++) out[I * c + j] = (x[I * c + j] - mean) * rsqrtf(squares / c);
}

KERNEL(column_sums) {
  if (I >= c) return;
  float sum = 0;
  for (int j = 0; j < n; j++) sum += x[j * c + I];
  out[I] = sum;
}

KERNEL(atomic_column_sums) {
  if (I < n * c) atomicAdd(&out[I % c], x[I]);
}

KERNEL(histogram) {
  if (I < n * c) atomicAdd(&out[int((x[I] + 1.0) * 32)], 1.0f);
}

KERNEL(stencil) {
  if (I < n * c) out[I] = x[I] + x[(I + c) % (n * c)] + x[(I + 1) % (n * c)];
}

// Arithmetic alone: c steps for each of n threads.
KERNEL(iterate) {
  float value = x[I];
  for (int j = 0; j < c; j++) value = value * 0.5f + 0.25f;
  out[I] = value;
}
