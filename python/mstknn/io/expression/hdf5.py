"""Moved to `expression.arrays`."""

from mstknn.io.expression.arrays import anndata_values as anndata_values
from mstknn.io.expression.arrays import refuse_layers as refuse_layers
