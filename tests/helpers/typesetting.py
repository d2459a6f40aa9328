"""Compiles LaTeX with pdflatex."""

import re
import subprocess

from support import need, write

DOCUMENT = r"""\documentclass{article}
\usepackage{booktabs}
\begin{document}
%s
\end{document}
"""


def typeset(*outputs):
    """Compiles the outputs as one document, and returns its text without blanks. No table may pass the paper's edge."""
    write("tables.tex", DOCUMENT % "\n\\clearpage\n".join(outputs))
    command = [need("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "tables.tex"]
    compiled = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert compiled.returncode == 0, compiled.stdout
    # The margin of an article is 134 points wide.
    assert max(map(float, re.findall(r"Overfull \\hbox \(([\d.]+)pt", compiled.stdout)), default=0) < 100
    text = subprocess.run([need("pdftotext"), "-raw", "tables.pdf", "-"], capture_output=True, text=True, check=True)
    return "".join(text.stdout.split())
