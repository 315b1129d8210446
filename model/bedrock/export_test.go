package bedrock

import (
	"context"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"

	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
)

func Read(body io.Reader, draft *blocks.Draft) error {
	sdk := bedrockruntime.New(bedrockruntime.Options{Region: "r", AuthSchemePreference: []string{"noAuth"}, Retryer: aws.NopRetryer{}, HTTPClient: wire.Doer(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
	})})
	output, err := sdk.ConverseStream(context.Background(), &bedrockruntime.ConverseStreamInput{ModelId: new("m")})
	if err != nil {
		return err
	}
	return readStream(output.GetStream(), draft)
}
