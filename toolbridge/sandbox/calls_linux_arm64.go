package sandbox

var oldOpen, oldChmod, oldChown, oldUtimes []uint32
