# Sourced in the bundle's folder. Puts on the path those of its spare libraries that this machine lacks.
mkdir -p lacking
present=$(PATH=$PATH:/sbin ldconfig -p)
for library in libraries/*; do
  case $present in
    *"/${library##*/}"*) ;;
    *) ln -sf "../$library" lacking ;;
  esac
done
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/lacking"
export LOP2_HDF5_LIBRARY="$PWD/libraries/libhdf5.so"
