import shutil

import pytest

CC = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
needs_a_c_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs `cc` on PATH")
