package a2awire

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// CheckProto is Check for a request in protobuf.
func CheckProto(message []byte, kind protoreflect.MessageDescriptor) (values int, err error) {
	c := counter{maxValues: MaxValues, maxDepth: 3*MaxDepth + 10} // three messages make one level of a Struct
	err = c.count(message, kind, 0)
	return c.values, err
}

// A ResponseCodec is the codec of a gRPC client, which refuses a response that has too many values to decode.
type ResponseCodec struct{}

// Name implements gRPC's encoding.Codec.
func (ResponseCodec) Name() string { return "proto" }

// Marshal implements gRPC's encoding.Codec.
func (ResponseCodec) Marshal(message any) ([]byte, error) {
	return proto.Marshal(message.(proto.Message))
}

// Unmarshal implements gRPC's encoding.Codec. A task of Bridle's own may have MaxValues in its data alone.
func (ResponseCodec) Unmarshal(data []byte, into any) error {
	message, c := into.(proto.Message), counter{maxValues: 2 * MaxValues, maxDepth: protowire.DefaultRecursionLimit}
	if c.count(data, message.ProtoReflect().Descriptor(), 0) != nil {
		return fmt.Errorf("the agent's response is past the limit of %d values or %d levels", c.maxValues, c.maxDepth)
	}
	return proto.Unmarshal(data, message)
}

type counter struct{ values, maxValues, maxDepth int }

// count adds up the elements of a message's lists and maps, which are what JSON's values are.
// It leaves a message that is malformed for the decoder to refuse.
func (c *counter) count(message []byte, kind protoreflect.MessageDescriptor, depth int) error {
	if depth > c.maxDepth {
		return ErrTooDeep
	}
	for len(message) > 0 {
		number, wireType, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		encoded, field := message[:length], kind.Fields().ByNumber(number)
		message = message[length:]
		if field == nil || wireType != protowire.BytesType {
			continue
		}
		if field.Cardinality() == protoreflect.Repeated {
			c.values++
		}
		if c.values > c.maxValues {
			return ErrTooMany
		}
		if field.Message() == nil {
			continue
		}
		_, _, tag := protowire.ConsumeTag(encoded)
		content, _ := protowire.ConsumeBytes(encoded[tag:])
		if err := c.count(content, field.Message(), depth+1); err != nil {
			return err
		}
	}
	return nil
}
