// Computes y = a * x + y on the GPU, and checks every element.
#include <cstdio>

__global__ void saxpy(int count, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += a * x[i];
}

static bool failed(cudaError_t error) {
    if (error != cudaSuccess) std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(error));
    return error != cudaSuccess;
}

int main() {
    const int count = 1 << 16;
    float *x, *y;
    if (failed(cudaMallocManaged(&x, count * sizeof *x)) || failed(cudaMallocManaged(&y, count * sizeof *y))) return 1;
    for (int i = 0; i < count; i++) x[i] = i, y[i] = 1;

    saxpy<<<count / 256, 256>>>(count, 2, x, y);
    if (failed(cudaGetLastError()) || failed(cudaDeviceSynchronize())) return 1;

    for (int i = 0; i < count; i++)
        if (y[i] != 2.0f * i + 1) return std::fprintf(stderr, "y[%d] is %g\n", i, y[i]), 1;
    std::puts("every element is right");
}
