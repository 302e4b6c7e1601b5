"""With suprema, Cython and setuptools installed: pip install --no-build-isolation examples/embed_cython"""

from Cython.Build import cythonize
from setuptools import setup

setup(name="downstream", version="1", ext_modules=cythonize("downstream.pyx", build_dir="build"))
