//go:build ignore

// Command generate compiles controller.proto. It needs protoc.
// a2a-go ships no .proto file, so the imports are given to protoc as descriptors.
package main

import (
	"bytes"
	"log"
	"os"
	"os/exec"

	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

func main() {
	set, seen := &descriptorpb.FileDescriptorSet{}, map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if seen[file.Path()] {
			return
		}
		seen[file.Path()] = true
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i))
		}
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	add(a2apb.File_a2av1_proto)
	descriptors, err := proto.Marshal(set)
	if err != nil {
		log.Fatal(err)
	}
	run(nil, "go", "build", "-o", "protoc-gen-go", "google.golang.org/protobuf/cmd/protoc-gen-go")
	defer os.Remove("protoc-gen-go")
	run(descriptors, "protoc", "--plugin=./protoc-gen-go", "--descriptor_set_in=/dev/stdin", "-I.", "--go_out=.",
		"--go_opt=paths=source_relative,Ma2av1.proto=github.com/a2aproject/a2a-go/v2/a2apb/v1;a2apb", "controller.proto")
}

func run(stdin []byte, name string, args ...string) {
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatalf("%s: %v", name, err)
	}
}
