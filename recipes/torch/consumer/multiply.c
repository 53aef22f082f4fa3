/* Multiplies two matrices through libtorch's stable C interface. Its header needs C++, so the
   few functions that are used are declared here. */
#include <stdint.h>
#include <stdio.h>

typedef struct Opaque *Tensor;
__declspec(dllimport) int32_t aoti_torch_device_type_cpu(void);
__declspec(dllimport) int32_t aoti_torch_dtype_float32(void);
__declspec(dllimport) int32_t aoti_torch_mm_out(Tensor out, Tensor left, Tensor right);
__declspec(dllimport) int32_t aoti_torch_create_tensor_from_blob(
    void *data, int64_t dimensions, const int64_t *sizes, const int64_t *strides, int64_t offset,
    int32_t dtype, int32_t device_type, int32_t device_index, Tensor *result);

static int32_t wrap(float *values, Tensor *result) {
    static const int64_t sizes[] = {2, 2}, strides[] = {2, 1};
    return aoti_torch_create_tensor_from_blob(values, 2, sizes, strides, 0,
        aoti_torch_dtype_float32(), aoti_torch_device_type_cpu(), 0, result);
}

int main(void) {
    float left[] = {1, 2, 3, 4}, right[] = {5, 6, 7, 8}, product[4] = {0};
    Tensor a, b, out;
    if (wrap(left, &a) || wrap(right, &b) || wrap(product, &out) || aoti_torch_mm_out(out, a, b))
        return 2;
    printf("%g %g %g %g\n", product[0], product[1], product[2], product[3]);
    return !(product[0] == 19 && product[1] == 22 && product[2] == 43 && product[3] == 50);
}
