// Appended to a user's source. gbrun_probe<gbrun::parameters<decltype(&kernel)>::codes> has a
// mangled name that lists one integer for each of the kernel's parameters, which signature.c reads:
//   kind (2 bits) | const (1 bit) | dtype + 1, or 0 for any (5 bits) | size in bytes
// The user's macros are in force here, so every name has a prefix.
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct __nv_fp8_e8m0;
struct __nv_fp4x2_e2m1;

namespace gbrun {

template <class GbType, bool = __is_enum(GbType)> struct gb_element {
  enum { gb_code = 0 };
};
template <class GbType> struct gb_element<GbType, true> : gb_element<__underlying_type(GbType)> {};

#define GBRUN_ELEMENT(type, dtype)      \
  template <> struct gb_element<type> { \
    enum { gb_code = (dtype) + 1 };     \
  };
// clang-format off
GBRUN_ELEMENT(double, 0)         GBRUN_ELEMENT(double2, 0)
GBRUN_ELEMENT(float, 1)          GBRUN_ELEMENT(float2, 1)
GBRUN_ELEMENT(float3, 1)         GBRUN_ELEMENT(float4, 1)
GBRUN_ELEMENT(__half, 2)         GBRUN_ELEMENT(__half2, 2)
GBRUN_ELEMENT(__nv_bfloat16, 3)  GBRUN_ELEMENT(__nv_bfloat162, 3)
GBRUN_ELEMENT(__nv_fp8_e4m3, 4)  GBRUN_ELEMENT(__nv_fp8_e5m2, 5)
GBRUN_ELEMENT(long long, 6)      GBRUN_ELEMENT(unsigned long long, 10)
GBRUN_ELEMENT(long, 6)           GBRUN_ELEMENT(unsigned long, 10)
GBRUN_ELEMENT(int, 7)            GBRUN_ELEMENT(unsigned, 11)
GBRUN_ELEMENT(short, 8)          GBRUN_ELEMENT(unsigned short, 12)
GBRUN_ELEMENT(signed char, 9)    GBRUN_ELEMENT(unsigned char, 13)
GBRUN_ELEMENT(bool, 14)
GBRUN_ELEMENT(__nv_fp8_e8m0, 15) GBRUN_ELEMENT(__nv_fp4x2_e2m1, 16)
    // clang-format on

    enum {
      gb_scalar,
      gb_boolean,
      gb_pointer,
      gb_bytes
    };

template <int GbKind, int GbConst, int GbCode, unsigned long long GbSize> struct gb_packed {
  static constexpr unsigned long long gb_value = GbKind | GbConst << 2 | GbCode << 3 | GbSize << 8;
};

template <class GbType>
struct gb_parameter : gb_packed<gb_element<GbType>::gb_code ? gb_scalar : gb_bytes, 0,
                                gb_element<GbType>::gb_code, sizeof(GbType)> {};
template <> struct gb_parameter<bool> : gb_packed<gb_boolean, 0, 15, 1> {};
template <> struct gb_parameter<char> : gb_parameter<signed char> {};
template <class GbType>
struct gb_parameter<GbType *> : gb_packed<gb_pointer, 0, gb_element<GbType>::gb_code, 8> {};
template <class GbType>
struct gb_parameter<const GbType *> : gb_packed<gb_pointer, 1, gb_element<GbType>::gb_code, 8> {};
template <class GbType> struct gb_parameter<volatile GbType *> : gb_parameter<GbType *> {};
template <class GbType> struct gb_parameter<const volatile GbType *> : gb_parameter<GbType *> {};
template <class GbType> struct gb_parameter<GbType *__restrict__> : gb_parameter<GbType *> {};

template <unsigned long long...> struct gb_list {};
template <class GbKernel> struct parameters;
template <class... GbTypes> struct parameters<void (*)(GbTypes...)> {
  using codes = gb_list<gb_parameter<GbTypes>::gb_value...>;
};

} // namespace gbrun

template <class GbCodes> __global__ void gbrun_probe() {}
