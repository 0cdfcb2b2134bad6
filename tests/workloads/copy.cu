// A plain CUDA program: a kernel copies 1 GiB, as many times as the argument says.
#include <cstdio>
#include <cstdlib>
#include <nvtx3/nvToolsExt.h>

__global__ void copy_words(float4 *to, const float4 *from, size_t count)
{
    size_t index = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    if (index < count)
        to[index] = from[index];
}

int main(int argc, char **argv)
{
    const size_t bytes = size_t{1} << 30, count = bytes / sizeof(float4);
    float4 *from, *to;
    cudaMalloc(&from, bytes);
    cudaMalloc(&to, bytes);
    cudaMemset(from, 1, bytes);
    for (int repeats = argc > 1 ? atoi(argv[1]) : 1; repeats > 0; repeats--) {
        nvtxRangePushA("copy");
        copy_words<<<count / 256, 256>>>(to, from, count);
        nvtxRangePop();
        cudaDeviceSynchronize();
    }
    cudaError_t status = cudaGetLastError();
    puts(cudaGetErrorString(status));
    return status != cudaSuccess;
}
