// Package models has no code. Its tests run the bridle binary on trained models in a real Ollama, and through a real
// LiteLLM proxy. They need the build tag "models": run "make test-models".
//
// A wrong request, or a reply that Bridle mishandles, fails a test. A model's wrong answer is only counted.
package models
