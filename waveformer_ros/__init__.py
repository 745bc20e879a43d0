"""The complete 3D shape of a hidden object from a millimetre-wave radar scan."""

from pkgutil import extend_path

# The generated message packages are installed into another folder of the same name.
__path__ = extend_path(__path__, __name__)
