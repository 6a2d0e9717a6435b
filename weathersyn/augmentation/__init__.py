"""Weather as an augmentation in any training loop: `RandomWeather`, and its forms for other libraries."""
