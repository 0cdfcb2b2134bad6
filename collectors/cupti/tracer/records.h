/* The structs and numbers of CUPTI's that the tracer relies on. One binary reads the records of any
 * CUPTI 12 or 13, so each field is pinned here to its place. A build with headers in which one has
 * moved fails; `make test-cuda-versions` tries the oldest and the newest. */
#pragma once

#include <cupti.h>
#include <stddef.h>

/* The records that the CUPTI of these headers writes. Later versions only add fields at the end. */
#if CUPTI_API_VERSION >= 130400
typedef CUpti_ActivityKernel13 kernel_record;
#elif CUPTI_API_VERSION >= 130300
typedef CUpti_ActivityKernel12 kernel_record;
#elif CUPTI_API_VERSION >= 130100
typedef CUpti_ActivityKernel11 kernel_record;
#elif CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
#endif

#if CUPTI_API_VERSION >= 130400
typedef CUpti_ActivityMemcpy7 copy_record;
typedef CUpti_ActivityMemset5 fill_record;
#elif CUPTI_API_VERSION >= 26 /* 12.8 */
typedef CUpti_ActivityMemcpy6 copy_record;
typedef CUpti_ActivityMemset4 fill_record;
#else
typedef CUpti_ActivityMemcpy5 copy_record;
typedef CUpti_ActivityMemset4 fill_record;
#endif

#if CUPTI_API_VERSION >= 130501
typedef CUpti_ActivityMemcpyPtoP5 peer_copy_record;
#else
typedef CUpti_ActivityMemcpyPtoP4 peer_copy_record;
#endif

#define PIN(type, field, offset_bytes, size_bytes)                                                 \
    _Static_assert(offsetof(type, field) == (offset_bytes) &&                                      \
                       sizeof(__typeof__(((type *)0)->field)) == (size_bytes),                     \
                   #type "." #field " has moved")

#define PIN_TASK(type, device_at, stream_at, correlation_at, node_at, graph_at)                    \
    PIN(type, start, 16, 8);                                                                       \
    PIN(type, end, 24, 8);                                                                         \
    PIN(type, deviceId, device_at, 4);                                                             \
    PIN(type, streamId, stream_at, 4);                                                             \
    PIN(type, correlationId, correlation_at, 4);                                                   \
    PIN(type, graphNodeId, node_at, 8);                                                            \
    PIN(type, graphId, graph_at, 4)

PIN_TASK(kernel_record, 40, 48, 92, 144, 156);
PIN(kernel_record, registersPerThread, 6, 2);
PIN(kernel_record, gridX, 52, 4);
PIN(kernel_record, gridY, 56, 4);
PIN(kernel_record, gridZ, 60, 4);
PIN(kernel_record, blockX, 64, 4);
PIN(kernel_record, blockY, 68, 4);
PIN(kernel_record, blockZ, 72, 4);
PIN(kernel_record, staticSharedMemory, 76, 4);
PIN(kernel_record, dynamicSharedMemory, 80, 4);
PIN(kernel_record, name, 104, 8);

PIN_TASK(copy_record, 32, 40, 44, 64, 72);
PIN(copy_record, copyKind, 4, 1);
PIN(copy_record, srcKind, 5, 1);
PIN(copy_record, bytes, 8, 8);

PIN_TASK(peer_copy_record, 32, 40, 60, 72, 80);
PIN(peer_copy_record, bytes, 8, 8);

PIN_TASK(fill_record, 32, 40, 44, 64, 72);
PIN(fill_record, bytes, 8, 8);

PIN(CUpti_CallbackData, callbackSite, 0, 4);
PIN(CUpti_CallbackData, functionName, 8, 8);
PIN(CUpti_CallbackData, functionParams, 16, 8);
PIN(CUpti_CallbackData, functionReturnValue, 24, 8);
PIN(CUpti_CallbackData, context, 40, 8);
PIN(CUpti_CallbackData, contextUid, 48, 4);
PIN(CUpti_CallbackData, correlationId, 64, 4);
PIN(CUpti_ResourceData, context, 0, 8);
PIN(CUpti_ResourceData, resourceDescriptor, 16, 8);
PIN(CUpti_GraphData, node, 16, 8);
PIN(CUpti_GraphData, originalNode, 24, 8);
PIN(CUpti_GraphData, nodeType, 32, 4);

/* Driver calls are found by name at run time, so their ids need no pinning. */
_Static_assert(CUPTI_ACTIVITY_KIND_MEMCPY == 1 && CUPTI_ACTIVITY_KIND_MEMSET == 2 &&
                   CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL == 10 && CUPTI_ACTIVITY_KIND_MEMCPY2 == 22,
               "an activity kind has another number");
_Static_assert(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD == 1 && CUPTI_ACTIVITY_MEMCPY_KIND_DTOH == 2 &&
                   CUPTI_ACTIVITY_MEMCPY_KIND_HTOA == 3 && CUPTI_ACTIVITY_MEMCPY_KIND_ATOH == 4 &&
                   CUPTI_ACTIVITY_MEMCPY_KIND_HTOH == 9 && CUPTI_ACTIVITY_MEMCPY_KIND_PTOP == 10,
               "a kind of copy has another number");
_Static_assert(CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE == 1 && CUPTI_ACTIVITY_MEMORY_KIND_PINNED == 2,
               "a kind of memory has another number");
_Static_assert(CUPTI_CBID_RESOURCE_CONTEXT_CREATED == 1 &&
                   CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED == 13 &&
                   CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED == 18 &&
                   CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED == 20,
               "a resource event has another number");
