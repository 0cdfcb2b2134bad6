// Kernels whose faults are known, and sound ones beside them. tests/data/probes/expected.csv has
// the right diagnosis of each. Every call of a probe is a step, with an NVTX range.
//
// probes [CALLS [NAME...]]
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_fp16.h>
#include <mma.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

__device__ size_t thread_index()
{
    return blockIdx.x * size_t{blockDim.x} + threadIdx.x;
}

__device__ size_t thread_count()
{
    return gridDim.x * size_t{blockDim.x};
}

template <typename T> __global__ void move(T *to, const T *from, size_t count)
{
    for (size_t i = thread_index(); i < count; i += thread_count())
        to[i] = from[i];
}

template <typename T> __global__ void flip_reads(T *to, const T *from, int side)
{
    size_t i = thread_index();
    to[i] = from[i % side * side + i / side];
}

template <typename T> __global__ void flip_writes(T *to, const T *from, int side)
{
    size_t i = thread_index();
    to[i % side * side + i / side] = from[i];
}

__global__ void flip_tiles(float *to, const float *from, size_t side)
{
    __shared__ float tile[32][33];
    for (int y = threadIdx.y; y < 32; y += blockDim.y)
        tile[y][threadIdx.x] = from[(blockIdx.y * 32 + y) * side + blockIdx.x * 32 + threadIdx.x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += blockDim.y)
        to[(blockIdx.x * 32 + y) * side + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][y];
}

template <typename T> __global__ void total(T *sum, const T *values, size_t count, int stride)
{
    T own = 0;
#pragma unroll 8
    for (size_t i = thread_index(); i < count; i += thread_count())
        own += values[i * stride];
    for (int lanes = 16; lanes; lanes /= 2)
        own += __shfl_down_sync(~0u, own, lanes);
    if (threadIdx.x % 32 == 0)
        sum[thread_index() / 32] = own;
}

// A block computes TILE x TILE of the result.
template <int TILE> __global__ void product(float *c, const float *a, const float *b, int side)
{
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < side; k += TILE) {
        left[threadIdx.y][threadIdx.x] = a[row * side + k + threadIdx.x];
        right[threadIdx.y][threadIdx.x] = b[(k + threadIdx.y) * side + column];
        __syncthreads();
        for (int i = 0; i < TILE; i++)
            sum += left[threadIdx.y][i] * right[i][threadIdx.x];
        __syncthreads();
    }
    c[row * side + column] = sum;
}

// A block is one warp, which computes 16 x 16 of the result on the tensor cores.
__global__ void warp_product(float *c, const half *a, const half *b, size_t side)
{
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    for (int k = 0; k < side; k += 16) {
        load_matrix_sync(left, a + blockIdx.y * 16 * side + k, side);
        load_matrix_sync(right, b + blockIdx.x * 16 * side + k, side);
        mma_sync(sum, left, right, sum);
    }
    store_matrix_sync(c + blockIdx.y * 16 * side + blockIdx.x * 16, sum, side, mem_row_major);
}

// The mean of each element and its neighbours at a distance of 1 and of each pitch.
__global__ void stencil(float *to, const float *from, size_t row_pitch, size_t plane_pitch)
{
    size_t i = thread_index() + row_pitch + plane_pitch;
    float sum = from[i] + from[i - 1] + from[i + 1] + from[i - row_pitch] + from[i + row_pitch];
    to[i] = plane_pitch ? (sum + from[i - plane_pitch] + from[i + plane_pitch]) / 7 : sum / 5;
}

__global__ void iterate(float *to, const float *from, int rounds)
{
    float x = from[thread_index()], y = x + 1;
    for (int i = 0; i < rounds; i++) {
        x = x * x + 0.1f;
        y = y * y + 0.2f;
    }
    to[thread_index()] = x + y;
}

__global__ void look_up(float *to, const float *table, size_t mask)
{
    to[thread_index()] = table[thread_index() * 2654435761u & mask];
}

// Each thread walks along a row of its own.
__global__ void row_totals(float *sums, const float *values, size_t columns)
{
    float sum = 0;
    for (size_t column = 0; column < columns; column++)
        sum += __ldcg(values + thread_index() * columns + column);
    sums[thread_index()] = sum;
}

__global__ void untiled_product(float *c, const float *a, const float *b, size_t side)
{
    size_t row = thread_index() / side, column = thread_index() % side;
    float sum = 0;
    for (size_t k = 0; k < side; k++)
        sum += a[row * side + k] * b[k * side + column];
    c[thread_index()] = sum;
}

__global__ void count_values(unsigned *counts, const unsigned *values, unsigned mask)
{
    atomicAdd(counts + ((values[thread_index()] + thread_index()) * 2654435761u & mask), 1);
}

__global__ void wait_cycles(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

static int call_count = 8, step_count, name_count;
static char **names;

template <typename Launch> static void probe(const char *name, Launch launch)
{
    bool is_wanted = name_count == 0;
    for (int i = 0; i < name_count; i++)
        is_wanted |= strcmp(names[i], name) == 0;
    for (int call = 0; is_wanted && call < call_count; call++) {
        char step[32];
        snprintf(step, sizeof step, "step %d", ++step_count);
        nvtxRangePushA(step);
        nvtxRangePushA(name);
        launch();
        nvtxRangePop();
        nvtxRangePop();
        cudaDeviceSynchronize();
    }
    usleep(500); // so that no sample holds two probes
}

template <typename T> static void probe_move(const char *name, void *to, void *from, int blocks)
{
    const size_t count = (size_t{1} << 27) / sizeof(T);
    probe(name, [=] { move<<<blocks ? blocks : count / 512, 512>>>((T *)to, (T *)from, count); });
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        call_count = atoi(argv[1]);
        names = argv + 2;
        name_count = argc - 2;
    }
    const size_t bytes = size_t{1} << 30, floats = bytes / 4;
    float *a, *b, *host;
    cudaMalloc(&a, bytes);
    cudaMalloc(&b, bytes);
    cudaMallocHost(&host, bytes / 32);
    cudaMemset(a, 1, bytes);
    cudaMemset(b, 1, bytes);
    half *a16 = (half *)a, *b16 = (half *)b;

    probe_move<float4>("copy", b, a, 0);
    probe("transpose", [=] { flip_reads<<<8192 * 32, 256>>>(b16, a16, 8192); });
    probe("strided_sum", [=] { total<<<1024, 256>>>(b, a, floats / 64, 64); });
    probe("small_tiles", [=] { warp_product<<<dim3(256, 256), 32>>>(b, a16, a16, 4096); });
    probe_move<float4>("few_blocks", b, a, 8);
    probe("tiled_transpose", [=] { flip_tiles<<<dim3(256, 256), dim3(32, 8)>>>(b, a, 8192); });
    probe("upload", [=] { cudaMemcpyAsync(b, host, bytes / 32, cudaMemcpyHostToDevice); });
    probe("arithmetic", [=] { iterate<<<8192, 256>>>(b, a, 2048); });

    probe_move<half>("copy_fp16", b, a, 0);
    probe_move<float4>("copy_persistent", b, a, 528);
    probe("transpose_fp32", [=] { flip_reads<<<6144 * 24, 256>>>(b, a, 6144); });
    probe("transpose_writes", [=] { flip_writes<<<8192 * 32, 256>>>(b, a, 8192); });
    probe("strided_sum_fp64",
          [=] { total<<<2048, 256>>>((double *)b, (double *)a, floats / 32, 16); });
    probe("random_reads", [=] { look_up<<<16384, 256>>>(b, a, floats - 1); });
    probe("small_tiles_fp32", [=] { product<8><<<dim3(256, 256), dim3(8, 8)>>>(b, a, a, 2048); });
    probe("few_blocks_sum", [=] { total<<<24, 1024>>>(b, a, floats / 8, 1); });
    probe("few_blocks_arithmetic", [=] { iterate<<<16, 256>>>(b, a, 1 << 16); });
    probe("sum", [=] { total<<<2048, 256>>>(b, a, floats / 2, 1); });
    probe("sum_in_l2", [=] { total<<<1056, 256>>>(b, a, floats / 64, 1); });
    probe("stencil_2d", [=] { stencil<<<8192 * 32, 256>>>(b, a, 8192, 0); });
    probe("stencil_3d", [=] { stencil<<<512 * 512, 256>>>(b, a, 512, 512 * 512); });
    probe("row_sums", [=] { row_totals<<<512, 256>>>(b, a, 512); });
    probe("untiled", [=] { untiled_product<<<1536 * 6, 256>>>(b, a, a, 1536); });
    probe("tiles_32_fp32", [=] { product<32><<<dim3(48, 48), dim3(32, 32)>>>(b, a, a, 1536); });
    probe("histogram", [=] { count_values<<<32768, 256>>>((unsigned *)b, (unsigned *)a, 65535); });
    probe("wait", [=] { wait_cycles<<<1, 32>>>(500000); });
    probe("transpose_fp64",
          [=] { flip_reads<<<4096 * 16, 256>>>((double *)b, (double *)a, 4096); });

    cudaError_t status = cudaGetLastError();
    puts(cudaGetErrorString(status));
    return status != cudaSuccess;
}
