"""The text classifier of Kumar et al. (2018), over frozen word vectors."""

from torch import Tensor, nn


class TextCNN(nn.Module):
    """Three convolutions over a text's word vectors, a global maximum, and a hidden layer."""

    def __init__(self, num_classes: int, embeddings: Tensor, width: int = 128) -> None:
        super().__init__()
        # The word vectors come with the data set, so they are not saved with each run's weights.
        self.embeddings = nn.Buffer(embeddings, persistent=False)
        self.convolutions = nn.Sequential(
            nn.Conv1d(embeddings.shape[1], width, 5),
            nn.ReLU(inplace=True),
            nn.MaxPool1d(5, stride=1),
            nn.Conv1d(width, width, 5),
            nn.ReLU(inplace=True),
            nn.MaxPool1d(5, stride=1),
            nn.Conv1d(width, width, 5),
            nn.ReLU(inplace=True),
        )
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Dropout(0.3), nn.Linear(width, num_classes)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.convolutions(self.embeddings[tokens].transpose(1, 2)).amax(2))
