// Package tinymodel makes a 259 KB llama model that real Ollama and llama.cpp servers load.
//
// Its weights are random, with a few set on purpose: offered tools, it calls tool_0({"name":"pod"}), and otherwise
// it writes some letters and stops. It proves a wire format, never the quality of an answer.
package tinymodel

import (
	_ "embed"
	"fmt"
	"math/rand"
)

// Modelfile describes the model to Ollama. It expects the weights beside it, in tiny.gguf.
//
//go:embed Modelfile
var Modelfile string

//go:embed chat.jinja
var chatTemplate string

const (
	width = 64

	// The vocabulary: four special tokens, the 256 bytes, a space and the three pieces of a tool call.
	endOfTurn  = 2
	firstByte  = 4
	firstPiece = firstByte + 256 + 1
	vocabulary = firstPiece + 3
)

// GGUF returns the model's file.
func GGUF() []byte {
	var f ggufFile
	describe(&f)
	random := rand.New(rand.NewSource(1))
	matrix := func(rows int) []float32 {
		weights := make([]float32, rows*width)
		for i := range weights {
			weights[i] = float32(random.NormFloat64() * 0.02)
		}
		return weights
	}
	embedding, output := matrix(vocabulary), matrix(vocabulary)
	steer(embedding, output)
	f.tensor("token_embd", embedding, width, vocabulary)
	f.tensor("output", output, width, vocabulary)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		ones := matrix(1)
		for i := range ones {
			ones[i] = 1
		}
		f.tensor(name, ones, width)
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		f.tensor("blk.0."+name, matrix(width), width, width)
	}
	return f.bytes()
}

// steer sets the weights that decide what the model says.
func steer(embedding, output []float32) {
	// Channel 0 is constant, which gives each token a bias.
	for token := range vocabulary {
		embedding[token*width], output[token*width] = 1, bias(token)
	}
	// Each further channel makes one token follow another. The templates end in a newline when a call is due,
	// and in ">" when an answer is.
	for i, pair := range [][2]int{
		{firstByte + '\n', firstPiece}, {firstPiece, firstPiece + 1}, {firstPiece + 1, firstPiece + 2}, {firstPiece + 2, endOfTurn},
		{firstByte + '>', firstByte + 'k'},
	} {
		embedding[pair[0]*width+1+i], output[pair[1]*width+1+i] = 1, 6
	}
}

func bias(token int) float32 {
	switch char := token - firstByte; {
	case token == endOfTurn:
		return 0.25
	case char == '"' || char == '}':
		return 0.2
	case char >= 'a' && char <= 'z':
		return 0
	}
	return -2
}

func describe(f *ggufFile) {
	const normal, unknown, control, userDefined, rawByte = 1, 2, 3, 4, 6
	tokens, kinds := []string{"<unk>", "<s>", "<|im_end|>", "<|im_start|>"}, []int32{unknown, control, control, control}
	for i := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", i)), append(kinds, rawByte)
	}
	tokens = append(tokens, "▁", "<tool_call>\n{", `"name":"tool_0","arguments":{"name":"pod"}}`+"\n", "</tool_call>")
	kinds = append(kinds, normal, userDefined, userDefined, userDefined)

	f.set("general.architecture", typeString, "llama")
	f.set("general.file_type", typeUint32, uint32(0))
	f.set("llama.context_length", typeUint32, uint32(32768))
	f.set("llama.vocab_size", typeUint32, uint32(vocabulary))
	for _, key := range []string{"embedding_length", "feed_forward_length", "rope.dimension_count"} {
		f.set("llama."+key, typeUint32, uint32(width))
	}
	for _, key := range []string{"block_count", "attention.head_count", "attention.head_count_kv"} {
		f.set("llama."+key, typeUint32, uint32(1))
	}
	f.set("llama.attention.layer_norm_rms_epsilon", typeFloat32, float32(1e-5))
	f.set("tokenizer.chat_template", typeString, chatTemplate)
	f.set("tokenizer.ggml.model", typeString, "llama")
	f.set("tokenizer.ggml.add_space_prefix", typeBool, false) // or llama.cpp's grammar sampler fails to start
	for id, name := range []string{"unknown", "bos", "eos"} {
		f.set("tokenizer.ggml."+name+"_token_id", typeUint32, uint32(id))
	}
	f.set("tokenizer.ggml.tokens", typeArray, typeString, uint64(vocabulary), tokens)
	f.set("tokenizer.ggml.scores", typeArray, typeFloat32, uint64(vocabulary), make([]float32, vocabulary))
	f.set("tokenizer.ggml.token_type", typeArray, typeInt32, uint64(vocabulary), kinds)
}
