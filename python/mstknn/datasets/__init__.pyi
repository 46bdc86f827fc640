from .generated import Demo as Demo
from .generated import demo as demo
