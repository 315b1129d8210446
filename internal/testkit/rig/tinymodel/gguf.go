package tinymodel

import (
	"encoding/binary"
	"slices"
)

// GGUF's value types.
const (
	typeUint32  uint32 = 4
	typeInt32   uint32 = 5
	typeFloat32 uint32 = 6
	typeBool    uint32 = 7
	typeString  uint32 = 8
	typeArray   uint32 = 9
)

// A ggufFile collects the three sections of a file in GGUF version 3.
type ggufFile struct {
	keys, tensors                 uint64
	metadata, tensorInfo, weights []byte
}

func (f *ggufFile) set(key string, typeAndValue ...any) {
	f.keys++
	f.metadata = put(put(f.metadata, key), typeAndValue...)
}

func (f *ggufFile) tensor(name string, weights []float32, dimensions ...uint64) {
	const float32Tensor = uint32(0)
	f.tensors++
	f.tensorInfo = put(f.tensorInfo, name+".weight", uint32(len(dimensions)), dimensions, float32Tensor, uint64(len(f.weights)))
	f.weights = put(f.weights, weights)
}

func (f *ggufFile) bytes() []byte {
	header := put([]byte("GGUF"), uint32(3), f.tensors, f.keys, f.metadata, f.tensorInfo)
	return slices.Concat(header, make([]byte, -len(header)&31), f.weights)
}

func put(b []byte, values ...any) []byte {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			b = append(put(b, uint64(len(value))), value...)
		case []string:
			for _, s := range value {
				b = put(b, s)
			}
		default:
			var err error
			b, err = binary.Append(b, binary.LittleEndian, value)
			if err != nil {
				panic(err)
			}
		}
	}
	return b
}
