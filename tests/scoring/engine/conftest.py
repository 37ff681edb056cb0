import os
import shutil

# Without a GPU, Triton runs kernels in its interpreter. It reads this variable when it is imported.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")
