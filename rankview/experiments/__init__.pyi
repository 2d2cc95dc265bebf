from ._comparing import compare as compare
from ._cross_validation import cross_validate as cross_validate
