"""With suprema and setuptools installed: pip install --no-build-isolation examples/embed_c"""

from setuptools import Extension, setup

import suprema

setup(name="winner", version="1", ext_modules=[Extension("winner", ["winner.c"], include_dirs=[suprema.get_include()])])
