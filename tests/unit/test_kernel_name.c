#include "tests/support/support.h"

#include "schema/facts.h"
#include "schema/kernel_name.h"

#include <stdlib.h>

static void assert_shortens(const char *name, const char *expected)
{
    char *full_name = kernel_name_demangle(name), *short_name = kernel_name_shorten(full_name);
    assert_string_equal(short_name, expected);
    free(short_name);
    free(full_name);
}

TEST_CASE(keeps_only_the_function)
{
    assert_shortens("_Z4copyPfS_", "copy");
    assert_shortens("Cijk_Ailk_Bljk_HHS_MT64x32x8_MI16x16x1_SN_LDSB0",
                    "Cijk_Ailk_Bljk_HHS_MT64x32x8");
    assert_shortens("void (anonymous namespace)::softmax_warp_forward<float, 10>(float*, int)",
                    "softmax_warp_forward");
    assert_shortens("void at::<unnamed>::max_pool<c10::Half, (int)-2>(const T1 *)", "max_pool");
    assert_shortens("std::enable_if<!(false), void>::type a::gemv<int>(a::Params<int>)", "gemv");
}

TEST_CASE(keeps_the_functor_of_a_shared_loop)
{
    assert_shortens("void at::native::vectorized_elementwise_kernel<4, "
                    "at::native::CUDAFunctor_add<c10::BFloat16>, std::array<char*, 3ul> >(int)",
                    "vectorized_elementwise_kernel<CUDAFunctor_add>");
    assert_shortens("void at::elementwise_kernel<128, 2, void at::gpu_kernel_impl_nocast<"
                    "at::BinaryFunctor<float, float, float, binary_internal::MulFunctor<float>>>("
                    "at::TensorIteratorBase &, const T1 &)::[lambda(int) (instance 1)]>(int, T3)",
                    "elementwise_kernel<MulFunctor>");
    assert_shortens("void at::native::vectorized_elementwise_kernel<8, at::native::(anonymous "
                    "namespace)::launch_clamp_scalar(at::TensorIteratorBase&)::{lambda()#1}::"
                    "operator()() const::{lambda(c10::Half)#1}, std::array<char*, 2ul> >(int)",
                    "vectorized_elementwise_kernel<launch_clamp_scalar>");
    assert_shortens("void reduce_kernel<512, 1, ReduceOp<float, MeanOps<float>, unsigned int> >(T)",
                    "reduce_kernel<MeanOps>");
}

TEST_CASE(drops_a_launcher)
{
    assert_shortens("void cutlass::Kernel2<cutlass_80_simt_sgemm_tn>(T1::Params)",
                    "cutlass_80_simt_sgemm_tn");
}

TEST_CASE(reads_what_is_left_of_a_name_that_was_cut)
{
    assert_shortens("_ZN2at6native27unrolled_elementwise_kernelINS0_15CUDAFunctor_addIfEESt5ar",
                    "unrolled_elementwise_kernel<CUDAFunctor_add>");
    assert_shortens("_ZN2at6native13reduce_kernelILi128ELi4ENS0_8Red", "reduce_kernel<Red>");
    assert_shortens("_ZN99999999999999999999999short", "short");
}

TEST_CASE(uploads_share_a_name_whatever_the_host_memory)
{
    assert_shortens(COPY_FROM_PAGEABLE, COPY_TO_DEVICE);
    assert_shortens(COPY_FROM_PINNED, COPY_TO_DEVICE);
}

TEST_CASE(leaves_other_names_alone)
{
    const char *const names[] = {"",
                                 "_Z",
                                 "<>",
                                 "((",
                                 "triton_poi_fused_0",
                                 "aten::mm",
                                 "Memcpy HtoD (Pageable -> Device)",
                                 "Default/net(1)/Conv2D-op12",
                                 "<b>bold</b>",
                                 "=SUM(A1:A9)",
                                 "my-kernel(2)",
                                 "a<b"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_shortens(names[i], names[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(keeps_only_the_function),  TEST(keeps_the_functor_of_a_shared_loop),
        TEST(drops_a_launcher),         TEST(reads_what_is_left_of_a_name_that_was_cut),
        TEST(leaves_other_names_alone), TEST(uploads_share_a_name_whatever_the_host_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
