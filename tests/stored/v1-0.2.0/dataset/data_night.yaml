# Not for training: val and test both name the test images of 'night', for `yolo val`.
train: images/train
val: images/test/night
test: images/test/night
nc: 2
names:
  0: pedestrian
  1: car
