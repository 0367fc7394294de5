"""The class names of the benchmarks whose file names contain only an action number."""

# The class names of each data set. Action number 1 is at index 0.
CLASS_NAMES_BY_DATASET = {
    dataset_name: tuple(class_names.split(", "))
    for dataset_name, class_names in {
        "MSR-Action3D": "high arm wave, horizontal arm wave, hammer, hand catch, forward punch, high throw, "
        "draw x, draw tick, draw circle, hand clap, two hand wave, side boxing, bend, forward kick, "
        "side kick, jogging, tennis swing, tennis serve, golf swing, pick up and throw",
        "MSR DailyActivity3D": "drink, eat, read book, call cellphone, write on a paper, use laptop, "
        "use vacuum cleaner, cheer up, sit still, toss paper, play game, lay down on sofa, walk, "
        "play guitar, stand up, sit down",
        "MSR Action Pairs": "pick up box, put down box, lift up box, place down box, push chair, pull chair, "
        "wear hat, take off hat, put on backpack, take off backpack, stick poster, remove poster",
        "UTD-MHAD": "swipe left, swipe right, wave, clap, throw, arm cross, basketball shoot, draw x, "
        "draw circle clockwise, draw circle counterclockwise, draw triangle, bowling, boxing, "
        "baseball swing, tennis swing, arm curl, tennis serve, push, knock, catch, pick up and throw, "
        "jog, walk, sit to stand, stand to sit, lunge, squat",
    }.items()
}
