"""Has Holistic Trace Analysis load a folder of traces and rank their kernels."""

import sys

from hta.trace_analysis import TraceAnalysis

_, kernels = TraceAnalysis(trace_dir=sys.argv[1]).get_gpu_kernel_breakdown(visualize=False)
sys.exit("no kernels were found" if kernels.empty else 0)
