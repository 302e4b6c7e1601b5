"""Sphinx's settings for the manual. `make docs` builds it into build/docs."""

import importlib
import inspect
from pathlib import Path

import numpydoc.xref

import suprema

project = "suprema"
release = suprema.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = ["_templates"]
exclude_patterns = ["README.md", "_templates"]  # index.rst includes README.md

myst_heading_anchors = 4  # so that a link to a heading is written as on a code host
default_role = "py:obj"  # a name between backticks links to its entry, if it has one
autodoc_typehints = "none"  # the docstrings give the types in words
numpydoc_show_class_members = False  # the template of a class lists them in full
smartquotes = False  # a quoted option must be safe to copy
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"suprema {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False

# The reference has a page for each of these, and under it a page for each name in the module's __all__.
MODULES = {
    "suprema": "Main calls and monitors",
    "suprema.certify": "Results",
    "suprema.complexity": "Function classes",
    "suprema.martingales": "Laws and simulations",
    "suprema.inequalities": "Inequalities",
    "suprema.plot": "Plots",
}


def own_names(module_name):
    """A module's public names, without its subpackages and what is listed under `suprema` itself."""
    module = importlib.import_module(module_name)
    listed_above = [] if module is suprema else suprema.__all__
    return [name for name in module.__all__ if name not in listed_above and not inspect.ismodule(getattr(module, name))]


# A public class named as the type of a parameter or result links to its page.
numpydoc.xref.DEFAULT_LINKS.clear()  # these lead to other sites, whose indexes would need the network
numpydoc_xref_param_type = True
numpydoc_xref_ignore = "all"
numpydoc_xref_aliases = {
    name: f"{module}.{name}" for module in MODULES for name in own_names(module) if name[0].isupper()
}


def write_reference(app):
    """Write each module's table of names, from which autosummary makes the pages."""
    folder = Path(app.srcdir, "reference")
    folder.mkdir(exist_ok=True)
    for module_name, title in MODULES.items():
        names = "".join(f"   {name}\n" for name in own_names(module_name))
        (folder / f"{module_name}.rst").write_text(
            f"{title}\n{'=' * len(title)}\n\nImport these from ``{module_name}``.\n\n"
            f".. module:: {module_name}\n\n.. autosummary::\n   :toctree: names\n   :signatures: none\n\n{names}"
        )


def setup(app):
    app.connect("config-inited", lambda app, config: write_reference(app))
